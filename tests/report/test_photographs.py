import shutil
from pathlib import Path

import pandas as pd
import pytest

import facefuse
from facefuse.datasets.dataset import ScanFile
from facefuse.faces.portraits import images_to_show
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.report import face_drawing, face_selection
from tests.support import cli, results

SETTINGS = """
dataset.path: scans.csv
images: [ri, grey, ir]
ratios: [100]
methods: [shape=score-sum@shape, appearance=score-sum@appearance, best=score-sum]
protocol: {train: 3, repeats: 1}
missing.fractions: []
report.claims: true
output: out
"""


@pytest.fixture(scope="module")
def study(faces, tmp_path_factory):
    """Coloured scans that are not marked as synthetic, and so count as real people's."""
    folder = tmp_path_factory.mktemp("photographs")
    manifest = pd.read_csv(faces / "scans.csv").groupby("subject").head(4).head(16)
    for path in manifest["path"]:
        (folder / path).parent.mkdir(exist_ok=True)
        shutil.copy(faces / path, folder / path)
    manifest.to_csv(folder / "scans.csv", index=False)
    (folder / "study.yaml").write_text(SETTINGS)
    cli("evaluate", "-c", folder / "study.yaml", "-o", folder / "out")
    return folder


@pytest.fixture
def kinds_drawn(monkeypatch):
    """The image kinds in each figure of one face. To save time, no chart is drawn and no figure saved."""
    drawn = []

    def draw_faces(draw, *_):
        if draw.func.__module__ == face_selection.__name__:
            draw()
        return b"", b""

    monkeypatch.setattr("facefuse.report.build.draw_files", draw_faces)
    monkeypatch.setattr(face_drawing, "images_of_a_face", lambda images: drawn.append(list(images)))
    monkeypatch.setattr(face_drawing, "at_each_ratio", lambda _, images: drawn.append(list(images[0])))
    return drawn


def report(study, *words):
    cli("report", "-c", study / "study.yaml", "-o", study / "out", *words)
    return (study / "out/report.html").read_text()


def test_the_report_does_not_even_read_a_real_persons_picture(study, kinds_drawn, monkeypatch):
    monkeypatch.setattr(ScanFile, "appearance", lambda *_: pytest.fail("a picture was read"))
    page = report(study)
    assert kinds_drawn == [["ri"], ["ri"]] and "report.colour: true shows them" in page


def test_photographs_are_shown_on_request_and_the_gain_is_paired(study, kinds_drawn):
    page = report(study, "--set", "report.colour=true")
    assert kinds_drawn == [["ri", "grey"], ["ri", "grey"]]
    assert "Of the 16 scans with a face, none lacks colour and 16 lack infrared." in page
    table, rates = pd.read_csv(study / "out/tables/appearance.csv", index_col=0), results(study / "out")
    assert list(table.index) == ["shape", "appearance", "best", "best minus shape"]
    for rate in "accuracy", "eer":
        gain = table.iloc[-1]
        assert gain[rate] == pytest.approx(rates[rate]["best"] - rates[rate]["shape"], abs=1e-9)
        assert gain[f"{rate}_low"] <= gain[rate] <= gain[f"{rate}_high"]


def test_synthetic_people_may_always_be_shown(study, kinds_drawn):
    mark = Path(study, "SYNTHETIC.txt")
    mark.touch()
    try:
        report(study)
    finally:
        mark.unlink()
    assert kinds_drawn == [["ri", "grey"], ["ri", "grey"]]


def test_a_plug_ins_image_of_a_photograph_is_withheld_too(study, monkeypatch):
    monkeypatch.setitem(IMAGE_KINDS, "red", lambda view: view.grid.fill(view.photograph("colour", view.grid)[..., 0]))
    face = facefuse.load_face(next(study.glob("*/*.ply")), {"images": ["red", "ri"]})
    assert list(images_to_show(face, with_photographs=True)) == ["red", "ri"]
    assert list(images_to_show(face, with_photographs=False)) == ["ri"]
