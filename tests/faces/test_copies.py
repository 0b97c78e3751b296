"""A scan that is in a dataset twice is refused however the copy was made, and separate captures never are."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.faces import copies
from facefuse.faces.store import ScanStore, digest_scans
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh, submesh, triangles_among
from facefuse.geometry.noise_code import as_words, nearest_codes, similarities
from facefuse.geometry.raster import rasterize
from facefuse.geometry.rotations import turn
from facefuse.geometry.simplification.engines import simplify
from facefuse.io.meshes import ply_bytes
from facefuse.runtime.cache import Cache
from facefuse.runtime.workers import Workers

KINECT = {"dataset.depth.fx": 365}


def detections_of(paths, settings=(), cache=None):
    config = load_config("paper", settings)
    names = [str(path) for path in paths]
    dataset = Dataset("the scans", names, names, [ScanFile(Path(path)) for path in paths])
    options = config.load_options, config.render_options
    return ScanStore(dataset, digest_scans(dataset, 1), *options, cache, Workers(1)).prepare([])


def save(mesh, name):
    if name.endswith(".xyz"):
        np.savetxt(name, mesh.vertices, "%.3f")
    else:
        Path(name).write_bytes(ply_bytes(mesh))
    return name


def save_depth(depth, name):
    Image.fromarray(np.round(depth).astype(np.uint16)).save(name)
    return name


def reordered(mesh):
    order = np.random.default_rng(0).permutation(len(mesh.vertices))
    return Mesh(mesh.vertices[order] + 1, np.argsort(order).astype(np.int32)[mesh.triangles[::-1, ::-1]])


def cropped(mesh):
    across = mesh.vertices[:, :2] - np.median(mesh.vertices[:, :2], axis=0)
    return submesh(mesh, triangles_among(mesh.triangles, np.linalg.norm(across, axis=1) < 65))


def one_side(mesh):
    nose = mesh.vertices[mesh.vertices[:, 2].argmax()]
    return submesh(mesh, triangles_among(mesh.triangles, mesh.vertices[:, 0] < nose[0] + 12))


MESH_COPIES = {
    "moved.ply": lambda mesh: mesh._replace(vertices=mesh.vertices + np.array([1, 0, 0])),
    "turned.ply": lambda mesh: mesh._replace(vertices=mesh.vertices @ turn(15, -8, 90).T),
    "metres.ply": lambda mesh: mesh._replace(vertices=np.round(mesh.vertices / 1000, 4)),
    "two-decimals.ply": lambda mesh: mesh._replace(vertices=mesh.vertices.round(2)),
    "whole-millimetres.ply": lambda mesh: mesh._replace(vertices=mesh.vertices.round()),
    "reordered.ply": reordered,
    "cropped.ply": cropped,
    "one-side.ply": one_side,
    "cloud.xyz": reordered,
    "half.ply": lambda mesh: simplify(mesh, [50])[0],
    "quarter.ply": lambda mesh: simplify(mesh, [25])[0],
}
DEPTH_COPIES = {
    "shifted": lambda depth: np.pad(depth, ((4, 0), (3, 0)))[:-4, :-3],
    "cropped": lambda depth: depth[12:-4, 9:-2],
    "1 mm farther": lambda depth: np.where(depth > 0, depth + 1, 0),
    "60 mm farther": lambda depth: np.where(depth > 0, depth + 60, 0),
}


@pytest.mark.parametrize("name", MESH_COPIES)
def test_a_changed_copy_of_a_mesh_is_refused(name):
    honest = [save(synthetic_scan(0, 0, sample), f"{sample}.ply") for sample in (0, 1, 9)]
    copy = save(MESH_COPIES[name](synthetic_scan(0, 0, 1)), name)
    with pytest.raises(FacefuseError, match=f"1.ply and {name} are the same scan"):
        detections_of([*honest, copy])


def test_a_moved_copy_is_refused_without_registration():
    mesh = synthetic_scan(0, 0, 0)
    paths = [save(mesh, "a.ply"), save(MESH_COPIES["moved.ply"](mesh), "b.ply")]
    with pytest.raises(FacefuseError, match="are the same scan"):
        detections_of(paths, {"preprocess.register": False})


def still_video(frames, fixed_mm, changing_mm, step_mm):
    """Depth maps of a head that does not move, from a sensor of which part of the noise is the same in each frame."""
    rng = np.random.default_rng(0)
    vertices, triangles = template.mean_mesh()
    x, y, z = (vertices - (0, 0, 650)).T
    depth = -rasterize(60 - 365 * x / z, 75 + 365 * y / z, z[:, None], triangles, (150, 120))[0]
    depth += rng.normal(0, fixed_mm, depth.shape)
    noisy = depth + rng.normal(0, changing_mm, (frames, *depth.shape))
    return np.nan_to_num(np.round(noisy / step_mm) * step_mm)


@pytest.mark.parametrize("change", DEPTH_COPIES)
def test_a_changed_copy_of_a_depth_map_is_refused_among_the_frames_of_its_video(change):
    frames = still_video(5, 1, 1, 1)
    paths = [save_depth(frame, f"{index}.png") for index, frame in enumerate(frames)]
    with pytest.raises(FacefuseError, match=r"2\.png and copy\.png are the same scan"):
        detections_of([*paths, save_depth(DEPTH_COPIES[change](frames[2]), "copy.png")], KINECT)


@pytest.mark.parametrize(("fixed_mm", "changing_mm", "step_mm"), [(0, 1, 1), (1, 0.5, 1), (1, 0.3, 2), (0, 0.3, 4)])
def test_the_frames_of_a_still_video_are_not_copies(fixed_mm, changing_mm, step_mm):
    frames = still_video(4, fixed_mm, changing_mm, step_mm)
    found = detections_of([save_depth(frame, f"{index}.png") for index, frame in enumerate(frames)], KINECT)
    assert [each.status for each in found] == ["ok"] * 4
    assert copies.KnownCodes([each.noise_codes for each in found[1:]]).original_of(found[0].noise_codes) is None


def test_expressions_of_a_model_without_noise_are_not_copies():
    vertices, triangles = template.mean_mesh()
    smile = np.outer(template.bump(np.abs(vertices[:, 0]), vertices[:, 1], 26, -34, 14, 14), (0, 1, -1))
    paths = [save(Mesh(vertices + size * smile, triangles), f"{size}.ply") for size in (0, 1, 3)]
    assert [each.status for each in detections_of(paths)] == ["ok"] * 3


def test_a_second_run_does_not_search_again(monkeypatch):
    paths = [save(synthetic_scan(0, 0, sample), f"{sample}.ply") for sample in range(3)]
    first = detections_of(paths, cache=Cache(Path("cache")))
    with monkeypatch.context() as patch:
        patch.delattr(copies, "suspects")
        assert detections_of(paths, cache=Cache(Path("cache")))[0].noise_codes == first[0].noise_codes
    paths.append(save(cropped(synthetic_scan(0, 0, 2)), "late.ply"))
    for _ in range(2):
        with pytest.raises(FacefuseError, match="are the same scan"):
            detections_of(paths, cache=Cache(Path("cache")))


def test_a_gallery_can_tell_a_moved_copy_from_the_codes_alone():
    paths = [save(synthetic_scan(0, 0, sample), f"{sample}.ply") for sample in range(3)]
    enrolled = [[], *(each.noise_codes for each in detections_of(paths))]
    new = [save(reordered(synthetic_scan(0, 0, 1)), "copy.ply"), save(synthetic_scan(0, 0, 9), "other.ply")]
    assert [copies.KnownCodes(enrolled).original_of(each.noise_codes) for each in detections_of(new)] == [2, None]


def test_the_nearest_codes_are_those_of_a_plain_search():
    bits = np.random.default_rng(0).integers(0, 2, (40, 768))
    codes = [np.packbits(row).tobytes().hex() for row in bits]
    expected = (2 * bits - 1) @ (2 * bits - 1).T / 768
    assert similarities(codes[0], as_words(codes)) == pytest.approx(expected[0])
    np.fill_diagonal(expected, -1)
    nearest, similarity = nearest_codes(codes)
    assert similarity == pytest.approx(expected.max(axis=1))
    assert expected[np.arange(40), nearest] == pytest.approx(similarity)


@pytest.mark.parametrize("change", DEPTH_COPIES)
@pytest.mark.parametrize("version", ["rap3df-v1", "rap3df-v2"])
def test_a_copy_of_a_real_kinect_map_is_refused(outside, version, change):
    paths = sorted((outside / version).glob("*/*.png"))[:4]
    copy = save_depth(DEPTH_COPIES[change](np.array(Image.open(paths[1]))), "copy.png")
    with pytest.raises(FacefuseError, match=f"{paths[1].name} and copy.png are the same scan"):
        detections_of([*paths, copy], KINECT)


def test_the_video_frames_of_lock3dface_are_not_copies(outside):
    paths = sorted((outside / "cases/lock3dface").rglob("*.png"))
    assert {each.status for each in detections_of(paths, KINECT)} == {"ok"}
