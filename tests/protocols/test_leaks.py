"""What a protocol says of itself must be true, and nothing may sit on both sides of a split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import classes, cli, refusal, results, write_tables


def said(*words):
    return " ".join(cli(*words).stdout.split())


@pytest.mark.parametrize(
    ("new", "shared", "words"),
    [(1, 19, "19 of the 20 tested people also trained"), (0, 20, "All the tested people also trained")],
)
def test_tested_people_who_also_train_are_counted(new, shared, words):
    sets, labels = classes(people=20)
    enrolled = np.where(labels < new, "gallery", "train+gallery")
    write_tables(sets, labels, split=np.where(np.arange(160) % 8 < 4, enrolled, "probe"))
    assert words in said("run")
    assert (results()["shared_subjects"] == shared).all() and words in Path("runs/paper/report.html").read_text()


def test_new_people_share_nobody():
    write_tables(*classes(people=20), "protocol.train_subjects: 10")
    assert "none of the tested people trained" in said("evaluate")
    assert (results()["shared_subjects"] == 0).all()


@pytest.mark.parametrize("copy", ["exact", "rounded", "in one table"])
def test_copies_of_a_row_stay_together_and_noise_gets_chance(copy):
    sets, labels = classes(people=20, each=5, spread=(0, 0, 0))
    doubled = [np.vstack([data, data.round(2) if copy == "rounded" else data]) for data in sets]
    if copy == "in one table":
        doubled[1][100:] = np.random.default_rng(1).normal(size=(100, 20))
    write_tables(doubled, np.r_[labels, labels])
    assert "100 row(s) are copies" in said("evaluate", "--set", "protocol.repeats=4")
    assert (results()["accuracy"] < 0.13).all() and (results()["promised_fnmr"] > 0.38).all()
    table = pd.read_csv("runs/paper/assignments.csv").fillna(-1)
    original = table["scan"].str[1:].astype(int) % 100
    assert (table.groupby(["repeat", original])[["role", "fold"]].nunique() == 1).all(axis=None)


def test_a_copy_under_another_label_stays_on_its_side():
    sets, labels = classes()
    for data in sets:
        data[8::8] = data[:-8:8] = data[0]
    write_tables(sets, labels)
    cli("evaluate", "--set", "protocol.repeats=6")
    table = pd.read_csv("runs/paper/assignments.csv").fillna(-1)
    copies = table[table["scan"].str[1:].astype(int) % 8 == 0]
    assert len(copies) == 60 and (copies.groupby("repeat")[["role", "fold"]].nunique() == 1).all(axis=None)


def test_in_a_fixed_split_a_copy_of_a_training_row_does_not_probe():
    sets, labels = classes()
    for data in sets:
        data[7] = data[0]
    write_tables(sets, labels, split=np.where(np.arange(80) % 8 < 5, "train", "probe"))
    assert "1 probe(s) are copies" in said("evaluate")
    assert (results()["probes"] == 29).all()


def test_sessions_with_the_same_names_for_everyone_give_different_splits():
    write_tables(*classes(each=6), "protocol.group: day\nprotocol.train: 4", day=np.arange(60) % 6 // 2)
    assert "10 random splits" in said("evaluate", "--set", "protocol.repeats=10")
    probes = pd.read_csv("runs/paper/assignments.csv").query("role == 'probe'")
    assert probes.groupby("repeat")["scan"].agg(frozenset).nunique() == 10


def test_no_split_is_counted_twice():
    write_tables(*classes(people=2, each=3), "protocol.train: 2")
    assert "9 random splits (the data allow no more" in said("evaluate", "--set", "protocol.repeats=20")
    assert (results()["repeats"] == 9).all()


def test_a_rank_among_candidates_is_refused_for_new_people():
    write_tables(*classes(people=14), "protocol.train_subjects: 8\nmissing.fractions: []")
    assert "vote-borda scores a candidate by its rank" in refusal("evaluate", "--method", "vote-borda")
    warnings = cli("evaluate", "--method", "all", "--set", "protocol.repeats=1").stderr
    assert warnings.count("vote-borda is left out") == 1 and "vote-borda" not in results().index


def test_the_files_of_a_sweep_say_which_point_they_show():
    write_tables(*classes(), "sweep: {extract.components: [5, 20]}")
    cli("run")
    for path in [Path("runs/paper/comparisons.csv"), *Path("runs/paper/tables").glob("*.csv")]:
        assert (pd.read_csv(path)["extract.components"] == 5).all(), path
    for suffix in "md", "tex":
        assert "extract.components = 5" in Path(f"runs/paper/tables/methods.{suffix}").read_text()
