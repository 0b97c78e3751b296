"""Row numbers and class codes are no features, and whole numbers as such are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

from facefuse.datasets.feature_tables import read_features
from tests.support import classes, cli, results

(VALUES,), LABELS = classes(people=10, each=6, widths=(4,), spread=(0,))
ROWS = np.arange(60)
LEAKS = {
    "from one": ROWS + 1,
    "falling": 1000 - ROWS,
    "with gaps": np.cumsum(np.random.default_rng(0).integers(1, 4, 60)),
    "person and sample": 100 * LABELS + ROWS % 6,
    "class": LABELS,
    "any code": np.random.default_rng(0).permutation(1000)[LABELS],
    "standardized code": (LABELS - LABELS.mean()) / LABELS.std(),
    "code with a gap": np.where(ROWS == 6, np.nan, LABELS),
}


def read(values, labels, form="header"):
    path = Path("t.npz" if form == "npz" else "t.csv")
    if form == "npz":
        np.savez(path, features=values, labels=labels)
    else:
        pd.DataFrame(values).add_prefix("f").assign(subject=labels).to_csv(path, index=False, header=form == "header")
    return read_features({"t": path}, None, None, (), None).tables["t"]


@pytest.mark.parametrize(("form", "position"), [("header", 2), ("no header", 0), ("npz", 4)])
@pytest.mark.parametrize("order", [ROWS, np.random.default_rng(0).permutation(60)], ids=["in order", "shuffled"])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_is_known_by_what_it_holds(leak, order, form, position):
    values = np.insert(VALUES, position, LEAKS[leak], axis=1)
    np.testing.assert_allclose(read(values[order], LABELS[order], form), VALUES[order])


def test_rows_that_are_given_twice_keep_their_numbers():
    assert read(np.tile(np.column_stack([ROWS, VALUES]), (2, 1)), np.tile(LABELS, 2)).shape == (120, 4)


def test_a_name_tells_where_the_values_do_not():
    Path("t.csv").write_text("Sample No,nasal index,index,image_id,label\n1,70,0.5,903,a\n1,72,0.7,17,b\n")
    assert read_features({"t": Path("t.csv")}, None, None, (), None).tables["t"].tolist() == [[70, 0.5], [72, 0.7]]


def test_row_names_do_not_make_the_first_row_a_header():
    Path("t.csv").write_text("Row0,1.5,2,x\nRow1,3,4,y\n")
    assert read_features({"t": Path("t.csv")}, None, None, (), None).tables["t"].tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        load_digits(return_X_y=True),
        load_wine(return_X_y=True),
        (np.eye(10)[LABELS], LABELS),
        (np.eye(2)[LABELS % 2], LABELS % 2),
        (np.column_stack([VALUES, LABELS % 2]), LABELS),
        (VALUES.argsort(axis=0).argsort(axis=0), LABELS),
        ((1000 * VALUES + 9000 * LABELS[:, None]).round(), LABELS),
    ],
    ids=["digits", "wine", "one-hot", "one-hot of two", "sex", "ranks", "well apart"],
)
def test_honest_features_stay(values, labels):
    np.testing.assert_array_equal(read(values, labels, "npz"), values)


def test_noise_stays_at_chance_and_the_run_says_why():
    pd.DataFrame(VALUES).add_prefix("f").assign(**{"Row ID": ROWS, "class_id": LABELS, "subject": LABELS}).to_csv(
        "t.csv", index=False
    )
    notes = cli(
        "evaluate", "--set", "dataset.features={t: t.csv}", "--set", "protocol.train=3", "--set", "protocol.repeats=2"
    ).stderr
    assert "'Row ID' holds row numbers" in notes and "'class_id' holds a code for each person" in notes
    assert results()["accuracy"].max() < 0.3
