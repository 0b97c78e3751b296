"""Faces from Python, and users' descriptors."""

import threading
from pathlib import Path

import numpy as np
import pytest

import facefuse
from facefuse import FacefuseError
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.faces import store as store_module
from facefuse.faces.descriptors import DESCRIPTORS
from facefuse.faces.feature_vectors import feature_vectors
from facefuse.faces.store import ScanStore, digest_scans
from facefuse.geometry import template
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.geometry.mesh import Mesh, grid_triangles
from facefuse.geometry.rotations import turn
from facefuse.io.meshes import ply_bytes
from facefuse.runtime.cache import Cache
from facefuse.runtime.workers import Workers


@pytest.fixture(autouse=True)
def _without_plug_ins():
    yield
    DESCRIPTORS.clear()
    IMAGE_KINDS.pop("height", None)


@pytest.fixture
def scans():
    """Two faces, and a wall."""
    x, y = np.indices((40, 40)).reshape(2, -1) * 5.0
    wall = Mesh(np.column_stack([x, y, 0 * x]), grid_triangles(40, 40))
    meshes = {"a.ply": synthetic_scan(0, 0, 0), "b.ply": synthetic_scan(0, 1, 3), "wall.ply": wall}
    for name, mesh in meshes.items():
        Path(name).write_bytes(ply_bytes(mesh))
    return list(meshes)


@pytest.fixture
def tasks(monkeypatch):
    """For each scan that is processed, the images and descriptors that are asked of it."""
    asked, real = [], store_module.process_scan

    def process_scan(source, load_options, options, *rest):
        asked.append([*options.kinds, *options.descriptors])
        return real(source, load_options, options, *rest)

    monkeypatch.setattr(store_module, "process_scan", process_scan)
    return asked


def feature_sets(names, settings, ratio=100.0, workers=None):
    config = load_config("paper", {key: value for key, value in settings.items() if value != []})
    config = config.model_copy(update={key: value for key, value in settings.items() if value == []})
    dataset = Dataset("the scans", names, names, [ScanFile(Path(name)) for name in names])
    options = config.load_options, config.render_options
    store = ScanStore(dataset, digest_scans(dataset, 1), *options, Cache(Path("cache")), workers or Workers(1))
    store.prepare([ratio])
    return store.feature_sets(ratio)


def histogram(face):
    return np.histogram(face.image("ri"), 700, (-80, 10))[0]


def triangles(face):
    return [len(face.mesh.triangles)]


def test_a_face_is_frontal_and_knows_where_it_was():
    mesh, rotation, nose = template.mean_mesh(), turn(25, -10, 5), np.array([30.0, -20.0, -500.0])
    Path("metres.ply").write_bytes(ply_bytes(mesh._replace(vertices=(mesh.vertices @ rotation.T + nose) / 1000)))
    face = facefuse.load_face("metres.ply")
    assert isinstance(face, facefuse.Face)
    assert face.rotation == pytest.approx(rotation, abs=0.01)
    assert face.nose == pytest.approx(nose, abs=3)
    x, y, z = face.mesh.vertices.T
    assert np.median(np.abs(z - template.mean_face(x, y))) < 0.3
    count = len(face.mesh.triangles)
    assert len(face.simplified(25).mesh.triangles) == pytest.approx(count / 4, abs=2)
    assert np.array_equal(face.simplified(50).simplified(50).mesh.vertices, face.simplified(25).mesh.vertices)
    assert np.nanmedian(np.abs(face.simplified(25).image("ri") - face.image("ri"))) < 0.2


def test_mistakes_with_a_face_name_their_cause(scans):
    with pytest.raises(FacefuseError, match=r"wall\.ply shows no face"):
        facefuse.load_face("wall.ply")
    with pytest.raises(FacefuseError, match=r"Cannot read absent\.ply: no such file"):
        facefuse.load_face("absent.ply")
    with pytest.raises(FacefuseError, match="Did you mean 'mpci'"):
        facefuse.load_face("a.ply").image("mpc")
    with pytest.raises(FacefuseError, match="above 0 and at most 100"):
        facefuse.load_face("a.ply").simplified(0)


@pytest.mark.parametrize("ratio", [100.0, 30.0])
def test_a_face_gives_the_features_of_an_experiment_under_other_options(scans, ratio):
    facefuse.add_descriptor("histogram", histogram)
    settings = {"images": ["ri", "normals"], "descriptors": "histogram", "preprocess.crop_mm": 125}
    sets = feature_sets(scans, settings, ratio)
    assert list(sets) == load_config("paper", settings).sets == ["ri", "normals", "histogram"]
    vectors = feature_vectors(facefuse.load_face("b.ply"), load_config("paper", settings).render_options, ratio)
    assert list(vectors) == list(sets)
    for name, matrix in sets.items():
        assert np.array_equal(matrix[1], vectors[name])
        assert np.isnan(matrix[2]).all()


def test_descriptors_need_no_images_and_get_the_face_at_each_ratio(scans):
    facefuse.add_descriptor("triangles", triangles)
    full, half = (feature_sets(scans, {"images": [], "descriptors": "triangles"}, ratio) for ratio in (100.0, 50.0))
    assert list(full) == ["triangles"]
    assert half["triangles"][:2] == pytest.approx(full["triangles"][:2] / 2, abs=2)


def test_only_a_descriptor_that_is_new_or_changed_is_computed(scans, tasks):
    Path("weight.txt").write_text("2")
    facefuse.add_descriptor("histogram", histogram)
    facefuse.add_descriptor("own", lambda face: [float(Path("weight.txt").read_text())], files=["weight.txt"])
    feature_sets(scans, {"descriptors": "histogram"})

    def own_value_and_tasks():
        tasks.clear()
        return feature_sets(scans, {"descriptors": ["histogram", "own"]})["own"][0, 0], tasks

    assert own_value_and_tasks() == (2, [["own"]] * 2)
    assert own_value_and_tasks() == (2, [])
    Path("weight.txt").write_text("3")
    assert own_value_and_tasks() == (3, [["own"]] * 2)
    facefuse.add_descriptor("own", lambda face: [4.0], files=["weight.txt"])
    assert own_value_and_tasks() == (4, [["own"]] * 2)
    for entry in Path("cache").rglob("*.entry"):
        entry.write_bytes(b"damaged")
    assert own_value_and_tasks()[0] == 4


def test_a_descriptor_cannot_change_the_face_for_the_next(scans):
    def shrink(face):
        face.mesh.vertices[:] = 0
        face.image("ri")[:] = 0
        return [1]

    facefuse.add_descriptor("shrink", shrink)
    facefuse.add_descriptor("reach", lambda face: [face.mesh.vertices.min(), np.nanmin(face.image("ri"))])
    assert (feature_sets(scans, {"descriptors": ["shrink", "reach"]})["reach"][:2] < -30).all()


@pytest.mark.parametrize("is_portable", [True, False])
def test_descriptors_run_with_workers(scans, monkeypatch, is_portable):
    session = None if is_portable else threading.Lock()
    monkeypatch.setattr(store_module, "SCANS_WORTH_SPREADING", 1)
    facefuse.add_image_kind("height", lambda view: view.grid.xy[1])
    facefuse.add_descriptor("own", lambda face: [np.nanmax(face.image("height")), session is None])
    with Workers(2) as workers:
        assert (
            feature_sets(scans, {"descriptors": "own"}, workers=workers)["own"][:2].tolist() == [[92, is_portable]] * 2
        )


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda face: face.image("ri"), r"shape \(67, 55\)"),
        (lambda face: 1.0, r"shape \(\)"),
        (lambda face: [], r"shape \(0,\)"),
        (lambda face: None, "returned None"),
        (lambda face: ["a"], "real numbers"),
        (lambda face: face.image("ri").ravel(), "NaN outside its mask"),
        (lambda face: [np.inf], "infinity"),
        (lambda face: face.mesh.vertices[:, 2], "the same length"),
        (lambda face: {}["size"], r"raised KeyError: 'size' \(.*test_face.py, line \d+\)"),
    ],
)
def test_a_faulty_descriptor_is_named_with_the_scan(scans, function, cause):
    facefuse.add_descriptor("own", function)
    for _ in range(2):
        with pytest.raises(FacefuseError, match=rf"descriptor 'own'.*a\.ply.*{cause}"):
            feature_sets(scans, {"descriptors": "own"})


def test_a_descriptor_needs_its_files_its_plug_in_and_a_free_name(scans):
    with pytest.raises(FacefuseError, match=r"^descriptors.*: no plug-in .* 'own'.*--plugin"):
        load_config("paper", {"descriptors": "own"})
    facefuse.add_descriptor("own", triangles, files="weights.onnx")
    with pytest.raises(FacefuseError, match=r"'own' needs the file .*weights\.onnx: no such file"):
        feature_sets(scans, {"descriptors": "own"})
    for name in "ri", "dt", "Own":
        with pytest.raises(FacefuseError, match="Choose another name"):
            facefuse.add_descriptor(name, triangles)
