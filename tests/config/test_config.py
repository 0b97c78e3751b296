from pathlib import Path

import pytest

from facefuse.config.layers import PRESETS
from facefuse.config.loading import load_config
from facefuse.config.schema import Config
from facefuse.datasets.folders import DATABASES
from facefuse.errors import FacefuseError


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
    assert load_config(path.stem).dataset.pattern == DATABASES.get(path.stem)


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
