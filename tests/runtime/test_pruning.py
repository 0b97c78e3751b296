import os
import time
from pathlib import Path

import numpy as np
import pytest

from facefuse.config.loading import load_config
from facefuse.experiment.experiment import Experiment
from facefuse.io.atomic import TEMPORARY
from facefuse.runtime.cache import Cache, Record, key_of
from facefuse.runtime.pruning import cached_files, delete
from facefuse.runtime.workers import Workers
from tests.support import classes, cli, json_lines, refusal, write_tables

FOLDER = Path("runs/paper/cache")
KEYS = [key_of(number) for number in range(5)]


@pytest.fixture
def cache():
    """Five entries of just over 1,000 bytes, last used 0.5, 10.5, … 40.5 days ago."""
    cache = Cache(FOLDER)
    for number, key in enumerate(KEYS):
        cache.put(key, Record(None, {"values": np.zeros(125)}))
        (path,) = FOLDER.rglob(f"{key}*")
        os.utime(path, (time.time() - (10 * number + 0.5) * 86_400,) * 2)
    return cache


def left():
    return [number for number, key in enumerate(KEYS) if any(FOLDER.rglob(f"{key}*"))]


def test_it_shows_the_place_and_size_and_deletes_nothing(cache):
    (facts,) = json_lines("cache")
    assert Path(facts["path"]).samefile(FOLDER) and (facts["entries"], facts["deleted_entries"]) == (5, 0)
    assert facts["bytes"] == sum(path.stat().st_size for path in FOLDER.rglob("*.entry"))
    assert "5.2 KB in 5 entries" in cli("cache").stdout and "40 days ago" in cli("cache").stdout
    assert "no cache" in cli("cache", "-o", "other", "--clear").stdout and not Path("other").exists()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--older-than", 15], [0, 1, 3, 4]),
        (["--max-size", "3.5kB"], [0, 3, 4]),
        (["--older-than", 0.2, "--max-size", "1GB"], [3, 4]),
        (["--max-size", 0], []),
        (["--clear"], []),
    ],
)
def test_the_least_recently_used_go_first(cache, options, expected):
    assert cache.get(KEYS[3]) and cache.has(KEYS[4])
    cli("cache", *options)
    assert left() == expected


def test_only_its_own_files_are_deleted_and_no_link_is_followed(cache):
    own, entry = FOLDER / KEYS[0][0], f"{KEYS[0][0] * 40}.entry"
    free = next(digit for digit in "0123456789abcdef" if not (FOLDER / digit).exists())
    theirs = [FOLDER / entry, own / "notes.entry", own / "deeper" / entry, own / f"{free * 40}.entry"]
    theirs += [FOLDER / "scans" / entry, Path("elsewhere", f"{free * 40}.entry"), own / f"mine{TEMPORARY}"]
    leftovers = [own / f".01234567-0123456789abcdef{TEMPORARY}", own / f".0123456789abcdef{TEMPORARY}"]
    for path in theirs + leftovers:
        path.parent.mkdir(exist_ok=True)
        path.write_text("data")
    (FOLDER / free).symlink_to(Path("elsewhere").resolve())
    (own / entry).symlink_to(theirs[0].resolve())
    assert json_lines("cache", "--clear")[0]["deleted_entries"] == 7
    assert all(path.read_text() == "data" for path in [*theirs, own / entry])
    assert not left() and not any(path.exists() for path in leftovers)


def test_mistakes_delete_nothing(cache):
    assert "--max-size: 'lots' is not a size" in refusal("cache", "--max-size", "lots")
    assert "not a size" in refusal("cache", "--max-size", "-1GB", "--clear")
    Path("file").touch()
    assert "is a file" in refusal("cache", "--set", "cache=file", "--clear")
    assert len(left()) == 5


def clear_at_each(step, monkeypatch):
    """Clear the cache just before each read of an entry, or each rename that would complete one."""
    original = getattr(Path, step)

    def after_clearing(path, *arguments):
        delete(cached_files(FOLDER))
        return original(path, *arguments)

    monkeypatch.setattr(Path, step, after_clearing)


@pytest.mark.parametrize("step", ["read_bytes", "replace"])
def test_scans_give_the_same_features_though_the_cache_is_cleared_at_every_step(step, monkeypatch):
    def features():
        config = load_config("paper", {"dataset.synthetic": {"subjects": 2, "samples": 2}})
        study = Experiment(config, Workers(1)).study
        study.prepare([100])
        return study.feature_sets(100)

    with monkeypatch.context() as patch:
        clear_at_each(step, patch)
        disturbed = features()
    delete(cached_files(FOLDER))
    np.testing.assert_equal(disturbed, features())


def test_a_run_gives_the_same_results_though_the_cache_is_cleared_at_every_step(monkeypatch):
    write_tables(*classes(people=5), "methods: [concat]\nmissing.fractions: []")
    cli("evaluate", "-o", "calm")
    clear_at_each("replace", monkeypatch)
    cli("evaluate")
    names = [path.relative_to("calm") for path in Path("calm").rglob("*.csv")]
    assert Path("scores/all/concat-probe.csv") in names
    assert all(Path("runs/paper", name).read_text() == Path("calm", name).read_text() for name in names)
    assert not cached_files(FOLDER)
