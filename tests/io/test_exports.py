"""Scans as other programs export them."""

import base64
import io
import json
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from facefuse.datasets.folders import read_folder
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.geometry.cracks import close_cracks
from facefuse.geometry.mesh import grid_triangles, weld
from facefuse.io.depth import Camera
from tests.io.writers import image_file
from tests.support import cli, edge_uses, json_lines, read, refusal

HEAD = weld(*synthetic_scan(2, 0, 1))
POINTS = np.random.default_rng(0).integers(-8000, 8000, (600, 3)) / 8
HOUSE = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 3, 0], [4, 0, 0], [5, 1, 0], [4, 2, 0]])
POLYGONS = [[3, 2, 4], [0, 1, 2, 3], [1, 5, 6, 7, 2]]  # with areas of 1, 4 and 5
COUNTS = np.arange(900, 1300, dtype=np.uint16).reshape(16, 25)
CAMERA = Camera(fx=300)
XYZ = "property float x\nproperty float y\nproperty float z\n"


def ply_file(encoding, elements, tail=b""):
    """`elements` pairs each part of the header with its rows, which are pairs of a struct format and values."""
    header = f"ply\nformat {encoding} 1.0\ncomment caf\xe9\n{''.join(part for part, _ in elements)}end_header\n"
    rows = [row for _, rows in elements for row in rows]
    if encoding == "ascii":
        data = "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    else:
        data = b"".join(struct.pack("<>"["big" in encoding] + codes, *values) for codes, values in rows)
    return header.encode("latin-1") + data + tail


def house_ply(encoding, polygons=POLYGONS, tail=b""):
    vertices = [(f"B{n}h3dB", [n, *range(n), *point, 9]) for n, point in enumerate(HOUSE)]
    faces = [(f"fB{len(each)}IB2f", [0.5, len(each), *each, 2, 0.25, 0.75]) for each in polygons]
    vertex = f"property list uchar short marks\n{XYZ.replace('float', 'float64')}property uint8 red\n"
    face = "property float quality\nproperty list uchar uint vertex_index\nproperty list uchar float texcoord\n"
    elements = [
        ("element material 1\nproperty int shine\n", [("i", [7])]),
        (f"element vertex 8\n{vertex}", vertices),
        ("element edge 0\nproperty list uchar int ends\n", []),
        (f"element face {len(faces)}\n{face}", faces),
    ]
    return ply_file(encoding, elements, tail)


def pcd_file(encoding, points=POINTS):
    buffer = io.BytesIO()
    values = np.column_stack([np.ones(len(points)), points])
    PointCloud.from_points(values, ["intensity", *"xyz"], [np.float32] * 4).save(buffer, Encoding(encoding))
    return buffer.getvalue()


def gltf_file(mesh):
    files = trimesh.exchange.gltf.export_gltf(mesh, merge_buffers=True)
    scene = json.loads(files["model.gltf"])
    for buffer in scene["buffers"]:
        buffer["uri"] = "data:application/octet-stream;base64," + base64.b64encode(files[buffer["uri"]]).decode()
    return json.dumps(scene).encode()


def pgm_file(largest=65535):
    return f"P5\n# depth\n25 16\n{largest}\n".encode() + COUNTS.astype(">u2").tobytes()


def lines(row, points=POINTS, mark="."):
    cells = [[f"{value:.3f}".replace(".", mark) for value in point] for point in points]
    return "".join(row.format(*point, n=n) + "\n" for n, point in enumerate(cells))


ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("tail", [b"", b"\n", bytes(9000), b"made by a scanner"], ids=len)
def test_a_ply_with_mixed_polygons_custom_lists_and_trailing_bytes(encoding, tail):
    mesh = read("a.ply", house_ply(encoding, tail=tail)).mesh
    assert (len(mesh.vertices), len(mesh.triangles), trimesh.Trimesh(*mesh).area) == (8, 6, 10)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("camera", [[], [("element camera 1\nproperty float focal\n", [("f", [1.0])])]])
def test_a_ply_as_pcl_writes_it(encoding, camera):
    elements = [(f"element vertex 600\n{XYZ}", [("3f", point) for point in POINTS]), ("element face 0\n", []), *camera]
    assert np.array_equal(read("a.ply", ply_file(encoding, elements)).mesh.vertices, POINTS)


def test_a_binary_ply_with_the_wrong_amount_of_data_is_refused():
    whole = trimesh.PointCloud(HEAD.vertices).export(file_type="ply")
    with pytest.raises(FacefuseError, match="line ends"):
        read("a.ply", whole.replace(b"\n", b"\r\n"))
    with pytest.raises(FacefuseError, match="more than its header counts"):
        read("a.ply", whole.replace(b"vertex %d" % len(HEAD.vertices), b"vertex 100"))


CLOUDS = {
    "spaces.txt": lines("  {}  {} {} "),
    "counted.txt": "600\n" + lines("{} {} {} 0 0 255"),
    "semicolons.xyz": lines("{};{};{};"),
    "decimal-commas.xyz": lines("{} {} {}", mark=","),
    "both.csv": "sep=;\nX;Y;Z\n" + lines("{};{};{}", mark=",") + ";;\n",
    "tabs.txt": lines("{}\t{}\t{}", mark=",").replace("\n", "\r\n").encode("utf-16"),
    "commas.csv": "\ufeffScan 12 of 3 May 2024\n\nx,y,z\n" + lines("{},{},{}"),
    "spaced-commas.csv": lines("{}, {}, {}, 1"),
    "indented.csv": lines(";{};{};{}"),
    "quoted.csv": lines('"{}","{}","{}"', mark=","),
    "pandas.csv": ",x,y,z\n" + lines("{n},{},{},{}"),
    "r.txt": '"x" "y" "z"\n' + lines('"{n}" {} {} {}'),
    "numbered.txt": lines("{n} {} {} {}"),
    "reordered.csv": "name,Z (mm),X (mm),Y (mm)\n" + lines("p{n},{2},{0},{1}"),
    "rows.npy": image_file(POINTS, "npy"),
    "columns.npy": image_file(POINTS.T.astype(np.float32), "npy"),
    "normals-and-colours.npy": image_file(np.tile(POINTS, 3), "npy"),
    **{f"{encoding}.pcd": pcd_file(encoding) for encoding in ("ascii", "binary", "binary_compressed")},
    "colours.pcd": "FIELDS x y z rgb\nTYPE F F F U\nPOINTS 600\nDATA ascii\n" + lines("{} {} {} 4.2108e+06"),
    "old.pcd": "# .PCD v.5\r\nVERSION .5\r\nFIELDS x y z\r\nPOINTS 600\r\nDATA ascii\r\n" + lines("{}  {} {} \r"),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_point_cloud_is_the_same_however_it_is_saved(name):
    assert np.array_equal(read(name, CLOUDS[name]).mesh.vertices, POINTS)


def test_the_x_of_a_grid_is_not_taken_for_row_numbers():
    text = "".join(f"{x} {y} 5 255\n" for y in range(2) for x in range(300))
    assert read("a.txt", text).mesh.vertices.max(axis=0).tolist() == [299, 1, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("{},{},{}", mark=","), "both decimal marks and delimiters"),
        (lines("{} {} {}") + "1,234.500 2.000 3.000\n", "grouping"),
        (lines("{} {} {}") + "1 two 3\n", "line 601"),
        ("1 two 3\n" + lines("{} {} {}"), "line 1 "),
        ("1,5\t2,5\t-1 200,5\n" * 9, "plain numbers"),
        (lines("{} {} {}")[:-3], "cut short"),
        (lines("{} {} {} 0 0 255")[:-5], "cut short"),
        (("500," * 99 + "500\n") * 80, "depth map"),
        ("Notes on the scans\n", "no lines of three numbers"),
    ],
    ids=range(9),
)
def test_a_doubtful_point_list_is_refused_with_its_cause(text, cause):
    with pytest.raises(FacefuseError, match=cause):
        read("a.txt", text)


def test_a_grid_of_points_needs_no_camera():
    grid = np.dstack([*np.mgrid[:9, :9], np.ones((9, 9))])
    grid[0, 0] = 0
    assert len(read("a.npy", image_file(grid, "npy")).mesh.vertices) == 80


def test_a_gltf_is_read_only_with_its_data_embedded():
    data = gltf_file(trimesh.creation.box([1, 2, 3]))
    assert trimesh.Trimesh(*read("a.gltf", b"\xef\xbb\xbf" + data).mesh).volume == 6
    with pytest.raises(FacefuseError, match=r"never followed.*GLB"):
        read("a.gltf", data.replace(b"data:", b"../"))


@pytest.mark.parametrize(
    "data", [pgm_file(), pgm_file(4095), "P2 25 16 2047\n" + " ".join(map(str, COUNTS.ravel()))], ids=range(3)
)
def test_a_pgm_keeps_its_counts_whatever_its_largest_value(data):
    expected = read("a.png", image_file(COUNTS, "png"), camera=CAMERA).mesh
    assert np.array_equal(read("a.pgm", data, camera=CAMERA).mesh.vertices, expected.vertices)


@pytest.mark.parametrize("scale", [1, 0.001])
@pytest.mark.parametrize("share", [1, 0.02])
def test_corners_that_differ_by_rounding_are_welded(scale, share):
    rng = np.random.default_rng(0)
    corners = HEAD.vertices[HEAD.triangles].reshape(-1, 3)
    corners += rng.uniform(-2e-4, 2e-4, corners.shape) * (rng.random((len(corners), 1)) < share)
    soup = trimesh.Trimesh(scale * corners, np.arange(len(corners)).reshape(-1, 3), process=False)
    mesh = read("a.stl", soup.export(file_type="stl")).mesh
    assert (len(mesh.vertices), len(mesh.triangles)) == (len(HEAD.vertices), len(HEAD.triangles))
    assert (edge_uses(mesh.triangles)[1] == 1).sum() == (edge_uses(HEAD.triangles)[1] == 1).sum()


def test_a_mesh_without_cracks_is_left_as_it_is():
    y, x = np.meshgrid([0, 1e-6, 2e-6, *range(1, 20)], range(20))
    with_short_edges = weld(np.column_stack([x.ravel(), y.ravel(), 0 * x.ravel()]), grid_triangles(*x.shape))
    for mesh in HEAD, with_short_edges:
        assert close_cracks(mesh) is mesh


SAMPLES = {
    **{f"{encoding}.ply": house_ply(encoding) for encoding in ENCODINGS},
    **{f"{encoding}.pcd": pcd_file(encoding, POINTS[:20]) for encoding in ("ascii", "binary", "binary_compressed")},
    "a.gltf": gltf_file(trimesh.creation.box()),
    "a.pgm": pgm_file(),
    "a.npy": image_file(POINTS[:20], "npy"),
    "a.csv": ("x;y;z\n" + lines("{};{};{}", POINTS[:9], ",")).encode(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files_give_our_error_or_a_valid_mesh(name):
    rng = np.random.default_rng(0)
    for _ in range(200):
        damaged = bytearray(SAMPLES[name])
        for start in rng.integers(len(damaged), size=rng.integers(1, 4)):
            insertions = [rng.bytes(rng.integers(4)), b"9999", b"-", b"\n", b"nan", b"0"]
            damaged[start : start + rng.integers(4)] = insertions[rng.integers(len(insertions))]
        with suppress(FacefuseError):
            vertices, triangles = read(name, bytes(damaged), camera=CAMERA).mesh
            assert np.isfinite(vertices).all()
            assert triangles.max(initial=-1) < len(vertices)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.csv"])
def test_a_cut_file_is_refused(name):
    for size in range(0, len(SAMPLES[name]) - 20, 7):
        with pytest.raises(FacefuseError):
            read(name, SAMPLES[name][:size], camera=CAMERA)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("ascii.ply", b"material 1", b"material 99999999999"),
        ("binary.pcd", b"POINTS 20", b"POINTS 99999999999"),
        ("binary.pcd", b"COUNT 1", b"COUNT 99999999999"),
        ("a.gltf", b'"count": 8', b'"count": 99999999999'),
        ("a.pgm", b"25 16", b"99999 99999"),
        ("a.npy", b"(20, 3), }       ", b"(999999999, 3), }"),
    ],
)
def test_a_count_past_its_limit_is_refused(name, old, new):
    with pytest.raises(FacefuseError, match="limit"):
        read(name, SAMPLES[name].replace(old, new), camera=CAMERA)


def test_a_point_list_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr("facefuse.io.limits.VERTICES", 100)
    with pytest.raises(FacefuseError, match="limit"):
        read("a.txt", CLOUDS["spaces.txt"])


def test_text_files_are_scans_only_alone_or_by_name():
    Path("ann").mkdir()
    Path("ann/1.txt").write_text(CLOUDS["spaces.txt"])
    Path("ann/notes.txt").write_text("Scanned on 3 5 2024\n" * 600)
    Path("ann/landmarks.csv").write_text(lines("{},{},{}", POINTS[:68]))
    np.save("ann/landmarks.npy", POINTS[:68])
    assert read_folder(Path(), None).ids == ["ann/1.txt"]
    Path("ann/2.ply").touch()
    assert read_folder(Path(), None).ids == read_folder(Path(), r"(\w+)/").ids == ["ann/2.ply"]
    assert read_folder(Path(), r"(\w+)/\d\.txt").ids == ["ann/1.txt"]


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_the_commands_take_a_point_cloud_without_a_camera(name):
    np.savetxt("a.csv", HEAD.vertices, delimiter=",", header="x,y,z", comments="")
    np.save("a.npy", HEAD.vertices)
    assert json_lines("inspect", name)[0]["status"] == "ok"
    cli("simplify", "-i", name, "--set", "ratios=[100]")
    np.save("depth.npy", COUNTS)
    assert "dataset.depth.fx" in refusal("simplify", "-i", "depth.npy")
