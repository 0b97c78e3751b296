from pathlib import Path

import pytest

from facefuse.config.layers import PRESETS
from facefuse.config.loading import load_config
from facefuse.config.schema import Config
from facefuse.errors import FacefuseError
from tests.support import refusal


def loaded(text, *settings, encoding="utf-8"):
    Path("sub").mkdir(exist_ok=True)
    Path("sub/my.yaml").write_bytes(text.encode(encoding))
    return load_config("sub/my.yaml", settings)


def test_the_paper_preset_is_the_defaults():
    assert load_config("paper").model_dump(exclude={"output", "dataset"}) == Config().model_dump(
        exclude={"output", "dataset"}
    )


@pytest.mark.parametrize("path", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_preset_loads(path):
    assert load_config(path.stem).output.name == path.stem


def test_layers_and_paths():
    config = loaded(
        "extends: quick\ndataset: {path: ..\\scans}\nprotocol:\nratios: 50%", "protocol.train=3", "cache=here"
    )
    assert (config.protocol.repeats, config.protocol.train, config.ratios, config.dataset.synthetic) == (
        3,
        3,
        [50],
        None,
    )
    assert (config.dataset.path, config.cache, config.output) == (
        Path.cwd() / "scans",
        Path.cwd() / "here",
        Path.cwd() / "runs/my",
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(encoding):
    assert (
        loaded("dataset:\r\n  path: José\r\nextract: {shrinkage: 1e-1}\r\n", encoding=encoding).extract.shrinkage == 0.1
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protocl: {train: 3}", "Did you mean 'protocol'"),
        ("protocol: {trian: 3}", "protocol.*Did you mean 'train'"),
        ("protocol: {train: many}", r"protocol\.train.*integer"),
        ("methods: [dt, mrw]", "Did you mean 'mrrw'"),
        ("methods: [dt@ri+rj]", "the set 'rj'"),
        ("ratios: [1, 0.5]", "per cent of triangles kept"),
        ("ratios: [120]", "at most 100"),
        ("ratios: [50]\nratios: [25]", "line 2 is given twice"),
        ("protocol:\n\ttrain: 3", "line 2.*tabs"),
        ("extends: my.yaml", "extends itself"),
        ("sweep: {extract.component: [1]}", "Did you mean 'components'"),
        ("decision: {far: 0.01, prior: 0.2}", "not from both"),
        ("output: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: " + "[" * 5000, "nesting"),
        ("a: &a [*a]", "limit"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(20)), "limit"),
        ("#" * 200_000, "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(FacefuseError, match=message):
        loaded(text)


def test_small_ratios_need_their_sign():
    assert loaded("ratios: [1%, 0.5%]").ratios == [1, 0.5]


@pytest.mark.parametrize(
    ("parent", "text", "settings", "blamed"),
    [
        ("", "protocol.seed: 1", ["protocol.train=many", "protocol.repeats=2"], "--set protocol.train"),
        ("", "protocol.seed: 1", ["protocl.train=3"], "--set protocl.train"),
        ("", "protocol.seed: 1", ["methods=[mrw]"], "--set methods"),
        ("", "protocol.seed: 1", ["extends=nowhere"], "--set extends"),
        ("", "protocol.seed: 1", ["sweep.protocol.train=[0]"], "--set sweep.protocol.train"),
        ("", "decision.far: 0.1", ["decision.prior=0.2"], "--set decision.prior"),
        ("", "report.reference: nobody", ["ratios=[200]"], "--set ratios"),
        ("", "protocol.train: many", ["protocol.seed=1"], "my.yaml"),
        ("", "protocol: {train: many, seed: few}", ["protocol.train=3"], "my.yaml"),
        ("", "methods: [mrw]\nprotocol.train: many", ["protocol.train=3"], "my.yaml"),
        ("protocol.train: many", "protocol.seed: 1", ["protocol.repeats=2"], "parent.yaml"),
        ("protocol.train: many", "protocol.train: few", [], "my.yaml"),
        ("extract.skip: [rj]", "protocol.seed: 1", [], "parent.yaml"),
        ("extends: nowhere", "", [], "parent.yaml"),
    ],
)
def test_the_file_or_option_that_is_wrong_is_blamed(parent, text, settings, blamed):
    Path("parent.yaml").write_text(parent)
    Path("my.yaml").write_text(f"extends: parent.yaml\n{text}")
    with pytest.raises(FacefuseError) as raised:
        load_config("my.yaml", settings)
    origins = "parent.yaml", "my.yaml", *(f"--set {setting.partition('=')[0]}" for setting in settings)
    assert [origin for origin in origins if origin in str(raised.value)] == [blamed]


@pytest.mark.parametrize(
    ("words", "blamed"),
    [
        (["run", "-o", "null"], "(in -o)"),
        (["run", "-i", "nowhere"], "with -i"),
        (["synth", "new", "--subjects", 0], "(in --subjects)"),
    ],
)
def test_an_option_that_stands_for_a_setting_is_blamed(words, blamed):
    Path("facefuse.yaml").write_text("protocol.seed: 1")
    message = refusal(*words)
    assert blamed in message and "facefuse.yaml" not in message
