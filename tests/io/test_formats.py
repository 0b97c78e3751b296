import gzip
import io
import json
import struct
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from facefuse.datasets.dataset import ScanFile
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import weld
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration.search import find_face
from facefuse.io import limits
from facefuse.io.depth import Camera
from tests.io.writers import abs_file, bnt_file, image_file, numbers, vrml_file
from tests.support import read

HEAD = synthetic_scan(2, 0, 1)
BOX = trimesh.creation.box()
GRID = np.dstack([*np.mgrid[:3, :4][::-1], np.ones((3, 4))])


def range_image():
    x, y, z = HEAD.vertices.T
    rows, columns = np.mgrid[:161, :141]
    return np.dstack(
        [
            1.5 * (columns - 70),
            1.5 * (80 - rows),
            rasterize(x / 1.5 + 70, 80 - y / 1.5, z[:, None], HEAD.triangles, rows.shape)[0],
        ]
    )


def exported(kind, vertices=HEAD.vertices, **options):
    return trimesh.Trimesh(vertices, HEAD.triangles, process=False).export(file_type=kind, **options)


def pcd_file(points):
    header = (
        f"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {len(points)}\nHEIGHT 1\nPOINTS "
        f"{len(points)}\nDATA ascii\n"
    )
    return header + "\n".join(map(numbers, points)) + "\n"


def nose_of(scan):
    return find_face(scan.mesh, scan.scales, from_front=scan.from_front).nose


WRITERS = {
    "a.ply": lambda scale: exported("ply", HEAD.vertices / scale),
    "text.PLY": lambda scale: exported("ply", HEAD.vertices / scale, encoding="ascii"),
    "a.obj": lambda scale: exported("obj", HEAD.vertices / scale),
    "a.stl": lambda scale: exported("stl", HEAD.vertices / scale),
    "text.stl": lambda scale: exported("stl_ascii", HEAD.vertices / scale),
    "a.off": lambda scale: exported("off", HEAD.vertices / scale),
    "a.glb": lambda scale: exported("glb", HEAD.vertices / scale),
    "a.xyz": lambda scale: "//X Y Z\n" + "\n".join(map(numbers, HEAD.vertices / scale)),
    "a.pcd": lambda scale: pcd_file(HEAD.vertices / scale),
    "one.wrl": lambda scale: vrml_file(HEAD.vertices / scale, HEAD.triangles, 1),
    "two.wrl": lambda scale: vrml_file(HEAD.vertices / scale, HEAD.triangles),
    "a.abs": lambda scale: abs_file(range_image() / scale),
    "a.abs.gz": lambda scale: gzip.compress(abs_file(range_image() / scale).encode(), 1),
    "a.bnt": lambda scale: bnt_file(range_image() / scale),
}


@pytest.mark.parametrize("scale", [1, 10, 1000])
@pytest.mark.parametrize("name", WRITERS)
def test_one_head_in_each_format_and_unit(name, scale):
    assert np.linalg.norm(nose_of(read(name, WRITERS[name](scale))) - find_face(HEAD).nose) < 3


@pytest.mark.parametrize("kind", ["png", "tiff", "npy"])
def test_one_head_as_a_depth_map(kind):
    x, y, z = HEAD.vertices.T
    perspective = -rasterize(99.5 - 500 * x / z, 109.5 + 500 * y / z, z[:, None], HEAD.triangles, (220, 200))[0]
    for depth, camera in (
        (perspective, Camera(fx=500, fy=500, scale=0.1)),
        (-range_image()[..., 2], Camera(pixel_mm=1.5, scale=0.1)),
    ):
        counts = 10 * depth if kind == "npy" else np.nan_to_num(10 * depth).round().astype(np.uint16)
        assert (
            np.linalg.norm(nose_of(read(f"a.{kind}", image_file(counts, kind), camera=camera)) - find_face(HEAD).nose)
            < 3
        )


def test_a_depth_map_needs_its_camera():
    with pytest.raises(FacefuseError, match=r"dataset\.depth\.fx.*pixel_mm"):
        read("a.png", image_file(np.ones((9, 9), np.uint16), "png"))


def test_an_obj_with_materials_seams_and_relative_indices_is_one_surface():
    text = (
        "mtllib gone.mtl\n# caf\xe9\no a\nusemtl x\nv 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nf -3/1 -2/1 -1/1\no b\nusemtl "
        "y\nv 0 0 0\nv 1 1 0\nv 0 1 0\nf -3 -2 -1\n"
    )
    mesh = read("a.obj", text.encode("latin-1")).mesh
    assert (len(mesh.vertices), len(mesh.triangles), trimesh.Trimesh(*mesh).area) == (4, 2, 1)


SQUARE = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
OBJ_SQUARE = "".join(f"v {line}\n" for line in SQUARE.splitlines())
STL_FACET = "facet normal 0 0 -1.#IND outer loop vertex 0 0 0 vertex 1 1E0 0 vertex {} 0 end loop endfacet\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", "\ufeff  " + OBJ_SQUARE.replace("\n", "\r  ") + "f\t1 2 \\\r 3 4 # a quad\r"),
        ("a.obj", OBJ_SQUARE.replace("1 1 0", "1,0 1,0 0,0 1") + "vn 0 0 1\nf 1//1 2//1 3//1\nf 1/nan 3/nan -1/nan\n"),
        ("a.off", f"OFF4 2 0\n{SQUARE}\n4 0 1 2 3 255 0 0\n2 0 1\nThe end"),
        ("a.stl", f"solid vertex 1\n{STL_FACET.format('1 0')}{STL_FACET.format('0 1').upper()}endsolid"),
    ],
)
def test_a_square_as_various_writers_spell_it(name, text):
    mesh = read(name, text).mesh
    assert (len(mesh.vertices), len(mesh.triangles), trimesh.Trimesh(*mesh).area) == (4, 2, 1)


@pytest.mark.parametrize("mode", [0, 4, 5])
def test_gltf_nodes_and_modes_agree_with_trimesh(mode):
    data = BOX.export(file_type="glb")
    (length,) = struct.unpack_from("<I", data, 12)
    scene = json.loads(data[20 : 20 + length])
    scene["meshes"][0]["primitives"][0]["mode"] = mode
    scene["scenes"] = [{"nodes": [0]}]
    scene["nodes"] = [
        {"rotation": [0, 0.6, 0, 0.8], "children": [1]},
        {"rotation": [0.5, 0.1, -0.5, 0.7], "scale": [1, 2, 3], "translation": [4, 5, 6], "mesh": 0},
    ]
    text = json.dumps(scene).encode()
    data = (
        b"glTF"
        + struct.pack("<3I", 2, len(data) - length + len(text), len(text))
        + b"JSON"
        + text
        + data[20 + length :]
    )
    (theirs,) = trimesh.load_scene(io.BytesIO(data), "glb", process=False).dump()
    ours, expected = read("a.glb", data).mesh, weld(theirs.vertices, getattr(theirs, "faces", []))
    assert np.allclose(ours.vertices, expected.vertices)
    assert np.array_equal(ours.triangles, expected.triangles)


def obj_file(vertices=HEAD.vertices):
    points = "".join(f"v {x:.4f} {y:.4f} {z:.4f}\n" for x, y, z in vertices)
    return points, [f"f {a} {b} {c}\n" for a, b, c in HEAD.triangles + 1]


@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9])
def test_an_obj_that_is_cut_at_the_end_of_a_line_is_refused(kept):
    points, faces = obj_file()
    faces = faces[: int(kept * len(faces))]
    with pytest.raises(FacefuseError, match="in no face, so it looks cut short"):
        read("a.obj", points + "".join(faces))
    assert len(read("a.obj", points + "".join(faces) + "# End of file\n").mesh.triangles) == len(faces)


def test_an_obj_with_other_signs_of_a_cut_is_refused():
    points, faces = obj_file()
    for text in (
        points + "".join(faces)[:-2],
        points + "".join(np.random.default_rng(0).permutation(faces)[: int(0.7 * len(faces))]),
        points[:-3],
        points + "vt 0 0\n",
        f"# Faces: {len(faces)}\n" + points + "".join(faces[:-1]),
        f"# Vertices: {len(HEAD.vertices) + 1}\n" + points,
    ):
        with pytest.raises(FacefuseError, match="cut short"):
            read("a.obj", text)


def test_a_whole_obj_may_have_unused_vertices_and_no_last_line_break():
    scattered = np.random.default_rng(0).uniform(-1000, 1000, (3000, 3))
    points, faces = obj_file(np.vstack([HEAD.vertices, scattered, np.zeros((9000, 3)), HEAD.vertices]))
    assert len(read("a.obj", points + "".join(faces[::-1]).rstrip()).mesh.triangles) == len(faces)
    assert len(read("a.obj", obj_file()[0].rstrip()).mesh.vertices) == len(HEAD.vertices)


@pytest.mark.parametrize(
    ("name", "broken"),
    [("a.ply", "io.scans.weld"), ("a.abs", "io.scans.triangulate_grid"), ("a.png", "io.depth.smooth_depth")],
)
@pytest.mark.parametrize("failure", [EOFError, PermissionError])
def test_our_own_failure_is_not_blamed_on_the_file(monkeypatch, name, broken, failure):
    monkeypatch.setattr(f"facefuse.{broken}", Mock(side_effect=failure))
    Path(name).write_bytes(SAMPLES[name])
    with pytest.raises(failure):
        ScanFile(Path(name)).read("auto", Camera(fx=300))


def test_nan_collapsed_and_doubled_triangles_are_dropped():
    extra = [[0, 0, 1], BOX.faces[0], BOX.faces[1][::-1], [0, 1, 8]]
    mesh = weld(np.vstack([BOX.vertices, [np.nan, 0, 0]]), np.vstack([BOX.faces, extra]))
    assert (len(mesh.vertices), len(mesh.triangles)) == (8, 12)


def test_vrml_transforms_quads_and_look_alike_blocks():
    text = """#VRML V2.0 utf8
    WorldInfo { title "point [ 9 9 9 ] } # x" }  # coordIndex [ 7 ]
    Transform { children [ DEF Tile Shape { geometry IndexedFaceSet {
        texCoord TextureCoordinate { point [ 0 0, 1 0, 1 1 ] } texCoordIndex [ 0 1 2 -1 ]
        coord Coordinate { point [ 0 0 0, 1 0 0, 1 1 0, 0 1 0, 2e0 .5 0 ] } coordIndex [ 0 1 2 3 -1 1 4 2 ]
        normal Normal { vector [ 0 0 1 ] } } } ] translation 10 0 0 }
    Inline { url "other.wrl" }
    Transform { rotation 0 0 1 1.5707963268 scale 2 2 2 children USE Tile }"""
    mesh = read("a.wrl", text).mesh
    assert len(mesh.triangles) == 6
    assert {(12, 0.5, 0), (-1, 4, 0)} <= set(map(tuple, mesh.vertices.round(6)))


def test_a_vrml_1_transform_lasts_to_the_end_of_its_separator():
    shape = "Coordinate3 { point [0 0 0, 1 0 0, 0 1 0] } IndexedFaceSet { coordIndex [0, 1, 2, -1] }"
    mesh = read(
        "a.wrl",
        f"#VRML V1.0 ascii\nSeparator {{ Separator {{ Translation {{ translation 0 0 5 }} {shape} }} {shape} }}",
    ).mesh
    assert sorted(mesh.vertices[:, 2]) == [0, 0, 0, 5, 5, 5]


@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(2, 9))
def test_our_own_formats_read_back(seed, rows, columns):
    points = np.dstack([*np.mgrid[:rows, :columns][::-1], np.random.default_rng(seed).random((rows, columns))])
    mesh = read("a.abs", abs_file(points)).mesh
    assert sorted(mesh.vertices.tolist()) == sorted(points.reshape(-1, 3).tolist())
    for name, data in ("a.bnt", bnt_file(points)), ("a.wrl", vrml_file(*mesh)), ("a.wrl", vrml_file(*mesh, 1)):
        again = read(name, data).mesh
        assert np.array_equal(again.vertices[again.triangles], mesh.vertices[mesh.triangles])


SAMPLES = {
    "a.abs": abs_file(GRID).encode(),
    "a.abs.gz": gzip.compress(abs_file(GRID).encode(), mtime=0),
    "a.bnt": bnt_file(GRID),
    "a.wrl": vrml_file(BOX.vertices, BOX.faces).encode(),
    "a.png": image_file(np.arange(900, 1300, dtype=np.uint16).reshape(20, 20), "png"),
    "a.npy": image_file(np.ones((9, 9)), "npy"),
    "text.ply": BOX.export(file_type="ply", encoding="ascii"),
    "text.stl": BOX.export(file_type="stl_ascii").encode(),
    "a.off": BOX.export(file_type="off").encode(),
    **{f"a.{kind}": BOX.export(file_type=kind) for kind in ("ply", "stl", "glb")},
}


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_damaged_bytes_give_our_error_or_a_valid_mesh(name, data):
    damaged = bytearray(SAMPLES[name])
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(damaged)))
        damaged[start : start + data.draw(st.integers(0, 8))] = data.draw(
            st.binary(max_size=4) | st.sampled_from([b"9999", b"-", b"}", b"nan"])
        )
    with suppress(FacefuseError):
        vertices, triangles = read(name, bytes(damaged), camera=Camera(fx=300)).mesh
        assert np.isfinite(vertices[triangles]).all()


@pytest.mark.parametrize("share", [0, 0.3, 0.5, 0.7])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_truncated_file_is_refused(name, share):
    with pytest.raises(FacefuseError, match="empty" if share == 0 else None):
        read(name, SAMPLES[name][: int(share * len(SAMPLES[name]))], camera=Camera(fx=300))


@pytest.mark.parametrize("kind", ["ply", "obj", "stl", "off", "glb", "xyz", "wrl", "abs", "bnt", "npy"])
def test_a_mislabelled_file_is_refused(kind):
    with pytest.raises(FacefuseError):
        read(f"a.{kind}", SAMPLES["a.png"], camera=Camera(fx=300))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -1 -2 -4\n"),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 3\n"),
        ("a.wrl", vrml_file(np.eye(3), np.array([[0, 1, 3]]))),
    ],
)
def test_an_index_out_of_range_is_refused(name, data):
    with pytest.raises(FacefuseError):
        read(name, data)


def _doubling_vrml():
    return "#VRML V2.0 utf8\nDEF N0 Group {}\n" + "\n".join(
        f"DEF N{n + 1} Group {{ children [ USE N{n} USE N{n} ] }}" for n in range(40)
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.ply", lambda: "ply\nformat ascii 1.0\nelement vertex 99999999999\nproperty float x\nend_header\n"),
        ("a.off", lambda: "OFF\n3 99999999999 0\n"),
        ("a.abs", lambda: "99999 rows\n99999 columns\npixels (flag X Y Z):\n"),
        ("a.bnt", lambda: struct.pack("<HHdHI", 20000, 20000, 0, 0, 2_000_000_000)),
        ("a.png", lambda: image_file(np.zeros((4100, 4100), np.uint16), "png")),
        ("a.abs.gz", lambda: gzip.compress(bytes(limits.UNPACKED_BYTES // 100)) * 101),
        ("a.wrl", lambda: "#VRML V2.0 utf8\n" + "Group { children " * 500),
        ("a.wrl", _doubling_vrml),
    ],
)
def test_input_past_a_limit_is_refused(name, data):
    with pytest.raises(FacefuseError, match="limit"):
        read(name, data(), camera=Camera(fx=300))


def test_a_pickle_is_never_loaded():
    class Marker:
        def __reduce__(self):
            return Path("ran").touch, ()

    buffer = io.BytesIO()
    np.save(buffer, np.full((9, 9), Marker()))
    with pytest.raises(FacefuseError):
        read("a.npy", buffer.getvalue(), camera=Camera(fx=300))
    assert not Path("ran").exists()


def test_a_glb_cannot_pull_in_another_file():
    text = b'{"asset": {"version": "2.0"}, "buffers": [{"uri": "other.bin", "byteLength": 4}]}'
    with pytest.raises(FacefuseError, match="never followed"):
        read("a.glb", struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text)
