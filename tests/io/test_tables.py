import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from facefuse.datasets.feature_tables import read_features
from facefuse.datasets.folders import read_folder
from facefuse.datasets.manifest import read_manifest
from facefuse.errors import FacefuseError
from facefuse.io.scores import read_scores
from facefuse.io.tables import Table, csv_bytes


def semicolons(text):
    return text.replace(",", ";").replace(".5", ",5").replace(".25", ",25")


SAVED_AS = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "semicolons": lambda text: semicolons(text).encode(),
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "empty rows": lambda text: ("\n" + text.replace("\n", "\n\n,\n")).encode(),
    "title": lambda text: ("My study\n\n" + text).encode(),
    "padded title": lambda text: ("My study" + "," * text.partition("\n")[0].count(",") + "\n" + text).encode(),
    "header case": lambda text: (
        text.partition("\n")[0].title().replace(",", " , ") + "\n" + text.partition("\n")[2]
    ).encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "backslashes": lambda text: text.replace("/", "\\").encode(),
    "last delimiter": lambda text: text.replace("\n", ",\n").encode(),
}


def saved(text, style="clean", name="table.csv"):
    Path(name).write_bytes(SAVED_AS[style](text))
    return Path(name)


def features(*paths, label=None):
    return read_features({path.stem: path for path in paths}, None, label, (), None)


@pytest.mark.parametrize("style", SAVED_AS)
def test_a_manifest_as_people_save_it(style):
    dataset = read_manifest(
        saved("path,subject,pose\n007/a.ply,007,up\n7/a.ply,7,up\nJosé/é.ply,José,NA\n", style), None, None
    )
    assert (dataset.ids, dataset.subjects) == (["007/a.ply", "7/a.ply", "José/é.ply"], ["007", "7", "José"])
    assert dataset.columns["pose"].tolist() == ["up", "up", "NA"]


@pytest.mark.parametrize("style", SAVED_AS)
def test_features_as_people_save_them(style):
    dataset = features(saved("a,b,who\n1.5,-2,José\n,3.25,007\n1.5,-2,7\n", style))
    np.testing.assert_array_equal(dataset.tables["table"], [[1.5, -2], [np.nan, 3.25], [1.5, -2]])
    assert dataset.subjects == ["José", "007", "7"]


@pytest.mark.parametrize("style", SAVED_AS)
@pytest.mark.parametrize(
    "text",
    [
        "bio_ref_subject_id,probe_subject_id,probe_template_id,score\né,é,p,1.5\nb,é,p,0.25\né,b,q,nan\nb,b,q,2\n",
        "é,é,p,1.5\nb,é,p,0.25\né,b,q,nan\nb,b,q,2\n",
        "é,m,é,p,1.5\nb,n,é,p,0.25\né,m,b,q,nan\nb,n,b,q,2\n",
        "1,1.5\n-1,0.25\n-1,nan\n1,2\n",
    ],
    ids=["bob.bio", "four", "five", "two"],
)
def test_scores_as_people_save_them(text, style):
    comparisons = read_scores(saved(text, style if style != "header case" or "score" in text else "clean"))
    np.testing.assert_array_equal(comparisons.scores, [1.5, 0.25, np.nan, 2])
    assert comparisons.genuine.tolist() == [True, False, False, True]


@pytest.mark.parametrize("corner", ["", "id"])
def test_a_score_matrix(corner):
    comparisons = read_scores(saved(f"{corner},1,2,3\n3,0,0,9\n1,8,0,0\n2,0,7,\n"))
    assert comparisons.scores[comparisons.genuine].tolist() == [9, 8, 7]


def test_a_comma_in_a_separate_list_is_a_doubt():
    with pytest.raises(FacefuseError, match=r"g.txt, line 1.*decimal mark"):
        read_scores((saved("0,5\n1,25\n", name="g.txt"), saved("0.25\n", name="i.txt")))


def test_separate_lists_take_the_last_number():
    comparisons = read_scores((saved("a b 0.5\na c 1\n", name="g.txt"), saved("0.25\n-1\n", name="i.txt")))
    assert comparisons.scores.tolist() == [0.5, 1, 0.25, -1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n1 0.5\n\n-1 0.1\n1 high\n", "line 5.*'high'"),
        ("1 0.5\n-1 0.1\n1\n", "line 3"),
        ("1 0.5\n2 0.1\n", "line 2.*label"),
        ("1 0.5\n-1 0.1\n1 0.2 7\n1 0.3\n", "line 3"),
        ("1;0,5\n-1;1.234\n", "decimal mark"),
        ("", "empty"),
        ("label,score\n", "no rows"),
        ("label,score\n,\n", "no rows"),
        (",a,b\na,1,0\nb,0,1\nTotal,1,1\n", "line 4.*Remove the row"),
        (",A,B\na,1,0\nb,0,1\n", "Spell each id"),
    ],
)
def test_a_fault_names_its_line(text, message):
    with pytest.raises(FacefuseError, match=f"table.csv.*{message}"):
        read_scores(saved(text))


def test_a_code_page_is_never_guessed():
    Path("m.csv").write_bytes("path,subject\na.ply,José\n".encode("cp1252"))
    with pytest.raises(FacefuseError, match=r"dataset\.encoding"):
        read_manifest(Path("m.csv"), None, None)
    assert read_manifest(Path("m.csv"), None, "cp1252").subjects == ["José"]


def test_tables_that_disagree_are_refused():
    first = saved("a,b,label\n1,2,x\n3,4,y\n")
    with pytest.raises(FacefuseError, match=r"other.csv, line 3.*'z'"):
        features(first, saved("a,b,label\n1,2,x\n3,4,z\n", name="other.csv"))
    with pytest.raises(FacefuseError, match="has 1 rows"):
        features(first, saved("a,b,label\n1,2,x\n", name="other.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,x\n3,4,y\n",
        "0,1,0\n1.5,2,x\n3,4,y\n",
        ",a,b,label\n0,1.5,2,x\n1,3,4,y\n",
        "a,b,label,note\n1.5,2,x,ok\n3,4,y,\n",
    ],
)
def test_headers_and_row_numbers_are_not_features(text):
    assert features(saved(text)).tables["table"].tolist() == [[1.5, 2], [3, 4]]


def test_npz_tables_hold_plain_arrays_only():
    np.savez("a.npz", features=np.eye(2), labels=["x", "y"])
    assert features(Path("a.npz")).subjects == ["x", "y"]
    np.savez("a.npz", features=np.eye(2), labels=np.array(["x", None]))
    with pytest.raises(FacefuseError, match="plain arrays"):
        features(Path("a.npz"))


@given(st.lists(st.text("=+-@'\",;é ab7", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=6))
def test_text_reads_back_and_is_never_a_formula(names):
    Path("t.csv").write_bytes(csv_bytes(pd.DataFrame({"path": "a", "subject": names})))
    assert Table(Path("t.csv"), header_with=["path"]).read([0, 1])[1].tolist() == names
    assert not pd.read_csv("t.csv", dtype=str)["subject"].str.match("[-=+@]").any()


def test_what_lies_beside_the_scans_is_passed_over():
    for name in (
        "007/a.PLY",
        "007/._a.ply",
        "007/a.mtl",
        "007/a.lm3",
        "7/deep/b10.obj",
        "7/deep/b2.obj",
        "7/.DS_Store",
        "__MACOSX/7/b.obj",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Image.new("RGB", (4, 4)).save("7/texture.png")
    dataset = read_folder(Path(), None)
    assert list(zip(dataset.subjects, dataset.ids, strict=True)) == [
        ("007", "007/a.PLY"),
        ("7", "7/deep/b2.obj"),
        ("7", "7/deep/b10.obj"),
    ]


@pytest.mark.parametrize("mark", ["\u00a0", "\u200b", "\u200e", "\u2060", "\ufeff", "\u00ad", "\u3164", " \u200b "])
def test_an_invisible_end_does_not_make_another_person(mark):
    comparisons = read_scores(saved(f"a,a{mark},p,2\nb,{mark}a,p,1\nb{mark},b,q,3\n"))
    assert comparisons.genuine.tolist() == [True, False, True]
    assert read_manifest(saved(f"path,subject\n1.ply,a\n2.ply,a{mark}\n"), None, None).people == ["a"]
    np.savez("a.npz", features=np.eye(2) / 2, labels=["a", f"a{mark}"])
    assert features(Path("a.npz")).people == ["a"]


def test_a_joiner_within_a_name_is_part_of_it():
    assert read_manifest(saved("path,subject\n1.ply,a\u200cb\n"), None, None).people == ["a\u200cb"]


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_decimal_commas_are_read_unless_a_point_follows_far_down(delimiter):
    def values(last):
        rows = ["a;b", *(f"{row},25;-1,5e-2" for row in range(100)), last]
        table = Table(saved("\n".join(rows).replace(";", delimiter)))
        return table.numbers(table.read([])).tolist()

    assert values("7;0,5")[-2:] == [[99.25, -0.015], [7, 0.5]]
    with pytest.raises(FacefuseError, match="could be a decimal mark"):
        values("7;1.234")
