"""Each format holds the same painted sheet, whose colour is a known function of x and y."""

import base64
import gzip
import io
import json
import os
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from matplotlib.figure import Figure
from PIL import Image

from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.errors import FacefuseError
from facefuse.experiment.datasets import input_files, open_dataset
from facefuse.geometry.mesh import Mesh, grid_triangles
from facefuse.io.appearance import NoPicture
from facefuse.io.depth import Camera
from facefuse.io.meshes import ply_bytes
from facefuse.report.canvas import save
from tests.io.writers import abs_file, bnt_file, image_file, numbers

ROWS, COLUMNS = 12, 10
CAMERA = Camera(pixel_mm=10)


def sheet(rows=ROWS, columns=COLUMNS):
    """(rows, columns, 3) points at the centres of the pixels of a picture of 100 by 120 mm."""
    down, across = np.indices((rows, columns)) + 0.5
    return np.dstack([100 * across / columns - 50, 60 - 120 * down / rows, np.full(down.shape, -500.0)])


def uv_at(points):
    return points[..., :2] / [100, 120] + 0.5


def colour_at(points):
    u, v = np.moveaxis(uv_at(points), -1, 0)
    return np.stack([u, v, 1 - (u + v) / 2], axis=-1)


def levels(points):
    return (255 * colour_at(points)).round().astype(np.uint8)


GRID = sheet()
POINTS, TRIANGLES = GRID.reshape(-1, 3), grid_triangles(ROWS, COLUMNS)
UV, PICTURE = uv_at(POINTS), levels(sheet(60, 50))
PNG = image_file(PICTURE, "png")
DEPTH = image_file(np.full((ROWS, COLUMNS), 500, np.uint16), "png")


def lines(prefix, *columns):
    rows = zip(*columns, strict=True)
    return "".join(f"{prefix}{' '.join(map(numbers, row))}\n" for row in rows)


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return ScanFile(Path(next(iter(files))))


def colour_of(scan, kind="colour"):
    return scan.appearance(kind, "auto", CAMERA)


def at_vertices(appearance):
    if appearance.picture is None:
        return appearance.values
    column, row = appearance.values.round().astype(int).T
    return appearance.picture[row, column]


def assert_painted(appearance):
    vertices, triangles = appearance.mesh
    assert len(np.unique(vertices.round(3), axis=0)) == len(POINTS)
    assert len(triangles) in (0, len(TRIANGLES))
    assert (triangles.dtype, appearance.values.dtype) == (np.int32, np.float32)
    assert np.abs(at_vertices(appearance) - colour_at(vertices)).max() < 0.03


def ply(properties, *columns, comment="", face_properties="", face_columns=()):
    header = f"ply\nformat ascii 1.0\n{comment}element vertex {len(POINTS)}\n"
    header += "".join(f"property {each}\n" for each in ["float x", "float y", "float z", *properties])
    header += f"element face {len(TRIANGLES)}\nproperty list uchar int vertex_indices\n{face_properties}end_header\n"
    return header + lines("", POINTS, *columns) + lines("3 ", TRIANGLES, *face_columns)


def obj_faces(triangles=TRIANGLES, corner="{0}/{1}"):
    """The texture coordinates are listed backwards, so that their indices are not those of the vertices."""
    return "".join(f"f {' '.join(corner.format(n + 1, len(UV) - n) for n in face)}\n" for face in triangles)


def obj(head="mtllib a.mtl\nusemtl skin\n", faces=None, uv=UV):
    return head + lines("v ", POINTS) + lines("vt ", uv[::-1]) + (faces or obj_faces())


def pcd(kind, data):
    header = f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nWIDTH {len(POINTS)}\nPOINTS {len(POINTS)}\nDATA "
    return header.encode() + data


FORWARDS = lines("", TRIANGLES, [-1] * len(TRIANGLES))


def vrml(inside, appearance=""):
    geometry = f"IndexedFaceSet {{ coord Coordinate {{ point [{numbers(POINTS)}] }} coordIndex [{FORWARDS}] {inside} }}"
    return f"#VRML V2.0 utf8\nShape {{ geometry {geometry} {appearance} }}"


def glb(visual=None, **options):
    """The sheet is stored turned and moved, and its node puts it back."""
    placing = trimesh.transformations.rotation_matrix(1, [1, 2, 3], [40, 0, 0])
    stored = trimesh.transform_points(POINTS, np.linalg.inv(placing))
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.Trimesh(stored, TRIANGLES, visual=visual, process=False, **options), transform=placing)
    return scene.export(file_type="glb")


TEXTURED_GLB = glb(trimesh.visual.TextureVisuals(UV, image=Image.fromarray(PICTURE)))


def gltf(address):
    (length,) = struct.unpack_from("<I", TEXTURED_GLB, 12)
    scene = json.loads(TEXTURED_GLB[20 : 20 + length])
    scene["buffers"][0]["uri"] = "data:;base64," + base64.b64encode(TEXTURED_GLB[28 + length :]).decode()
    return json.dumps(scene | {"images": [{"uri": address}]})


PACKED = (levels(POINTS).astype(np.uint32) @ np.array([1 << 16, 1 << 8, 1])).astype(np.uint32)
BACKWARDS = lines("", len(POINTS) - 1 - TRIANGLES, [-1] * len(TRIANGLES))
VRML_UV = f"texCoord TextureCoordinate {{ point [{numbers(UV[::-1])}] }} texCoordIndex [{BACKWARDS}]"
RGB = ("red", "green", "blue")
MTL = "newmtl skin\nmap_Kd skin.png\n"
IS_LOWER = np.arange(len(TRIANGLES)) >= 90
PAINTED = {
    "binary ply": {"a.ply": ply_bytes(Mesh(POINTS, TRIANGLES), colour_at(POINTS))},
    "ply in floats": {"a.ply": ply([f"float diffuse_{name}" for name in RGB], colour_at(POINTS))},
    "ply in 16 bits": {"a.ply": ply([f"ushort {name}" for name in "rgb"], 257 * levels(POINTS).astype(int))},
    "ply with s and t": {
        "a.ply": ply(["float s", "float t"], UV, comment="comment TextureFile My skin.png\r\n"),
        "My skin.png": PNG,
    },
    "ply with two textures": {
        "a.ply": ply(
            [],
            comment="comment TextureFile 0.png\ncomment TextureFile 1.png\n",
            face_properties="property list uchar float texcoord\nproperty int texnumber\n",
            face_columns=(
                [6] * len(TRIANGLES),
                np.where(IS_LOWER[:, None, None], 1 - UV[TRIANGLES], UV[TRIANGLES]),
                1 * IS_LOWER,
            ),
        ),
        "0.png": PNG,
        "1.png": image_file(PICTURE[::-1, ::-1], "png"),
    },
    "obj with colours": {"a.obj": lines("v ", POINTS, colour_at(POINTS)) + obj_faces(corner="{0}//1")},
    "obj with colours and a lost texture": {
        "a.obj": "mtllib no.mtl\n" + lines("v ", POINTS, levels(POINTS)) + lines("vt ", UV) + obj_faces()
    },
    "gzipped obj": {"a.obj.gz": gzip.compress(obj().encode()), "a.mtl": MTL, "skin.png": PNG},
    "obj from windows": {
        "a.obj": obj("mtllib .\\my files\\a b.mtl\nusemtl Material #25\n").replace("\n", "\r\n"),
        "my files/a b.mtl": "newmtl x\r\nnewmtl Material #25\r\n\tmap_Kd -bm 1 -s 1 1 1 -clamp on maps\\2 a.JPG\r\n",
        "my files/maps/2 a.jpg": image_file(PICTURE, "jpeg"),
    },
    "obj from another machine": {
        "a.obj": obj("mtllib a.mtl\n"),
        "a.mtl": "newmtl x\nmap_Kd C:\\me\\skin.png",
        "skin.png": PNG,
    },
    "obj with a moved texture": {
        "a.obj": obj(uv=2 * UV),
        "a.mtl": MTL.replace("Kd", "Kd -s .5 .5 -o 3 -1"),
        "skin.png": PNG,
    },
    "obj with two textures": {
        "a.obj": obj(faces=obj_faces(TRIANGLES[~IS_LOWER]) + "usemtl chin\n" + obj_faces(TRIANGLES[IS_LOWER])),
        "a.mtl": MTL + "newmtl chin\nmap_Kd chin.bmp\nnewmtl unused\nmap_Kd absent.png\n",
        "skin.png": image_file(np.where(np.arange(60)[:, None, None] < 35, PICTURE, 0), "png"),
        "chin.bmp": image_file(np.where(np.arange(120)[:, None, None] > 45, levels(sheet(120, 90)), 0), "bmp"),
    },
    "binary pcd": {
        "a.pcd": pcd("F", b"binary\n" + np.column_stack([POINTS.astype("f4"), PACKED.view("f4")]).tobytes())
    },
    "pcd with whole numbers": {"a.pcd": pcd("U", b"ascii\n" + lines("", POINTS, PACKED | 255 << 24).encode())},
    "pcd with floats": {"a.pcd": pcd("F", b"ascii\n" + lines("", POINTS, PACKED.view("f4")).encode())},
    "glb with colours": {"a.glb": glb(vertex_colors=levels(POINTS))},
    "glb with a texture": {"a.glb": TEXTURED_GLB},
    "gltf with a texture beside it": {"a.gltf": gltf("my%20skin.png"), "my skin.png": PNG},
    "vrml with a texture": {
        "a.wrl": vrml(VRML_UV, 'appearance Appearance { texture ImageTexture { url ["#{.png"] } }'),
        "#{.png": PNG,
    },
    "vrml with colours": {"a.wrl": vrml(f"color Color {{ color [{numbers(colour_at(POINTS))}] }}")},
    "vrml with a palette": {
        "a.wrl": vrml(f"color Color {{ color [{numbers(colour_at(POINTS)[::-1])}] }} colorIndex [{BACKWARDS}]")
    },
    "vrml 1": {
        "a.wrl": '#VRML V1.0 ascii\nSeparator { Texture2 { filename "skin.png" } '
        f"Coordinate3 {{ point [{numbers(POINTS)}] }} TextureCoordinate2 {{ point [{numbers(UV)}] }} "
        f"IndexedFaceSet {{ coordIndex [{FORWARDS}] }} }}",
        "skin.png": PNG,
    },
    "off": {
        "a.off": f"COFF\n{len(POINTS)} {len(TRIANGLES)} 0\n"
        + lines("", POINTS, levels(POINTS), [255] * len(POINTS))
        + lines("3 ", TRIANGLES)
    },
    "xyz with a header": {"a.xyz": "//X Y Z B G R\n" + lines("", POINTS, levels(POINTS)[:, ::-1])},
    "xyz with normals": {"a.xyz": lines("", POINTS, levels(POINTS), POINTS / np.linalg.norm(POINTS, axis=1)[:, None])},
    "npy": {"a.npy": image_file(np.hstack([POINTS, colour_at(POINTS)]), "npy")},
    "frgc": {
        "02463d652.abs.gz": gzip.compress(abs_file(GRID).encode()),
        "02463d653.ppm": image_file(levels(GRID), "ppm"),
    },
    "bosphorus": {"bs000_N_N_0.bnt": bnt_file(GRID, uv_at(GRID)), "bs000_N_N_0.png": PNG},
    "bosphorus, from the top": {
        "bs000_N_N_0.bnt": bnt_file(GRID, uv_at(GRID) * [1, -1] + [0, 1]),
        "bs000_N_N_0.png": PNG,
    },
    "texas": {
        "Clean_0001_001_2005_Range.png": DEPTH,
        "Clean_0001_001_2005_Portrait.png": image_file(levels(GRID), "png"),
    },
    "bu3dfe": {"F0001_NE00WH_F3D.wrl": vrml(VRML_UV), "F0001_NE00WH_F3D.bmp": image_file(PICTURE, "bmp")},
    "facescape": {"1_neutral.obj": obj("mtllib ./1_neutral.obj.mtl\n"), "1_neutral.jpg": image_file(PICTURE, "jpeg")},
}


@pytest.mark.parametrize("case", PAINTED)
def test_each_format_gives_each_vertex_its_colour(case):
    files = {f"scans/{name}": data for name, data in PAINTED[case].items()}
    scan = write(files)
    assert_painted(colour_of(scan))
    assert colour_of(scan, "ir") is None
    assert len(scan.read("auto", CAMERA).mesh.vertices) == len(POINTS)

    before = scan.appearance_digest("colour")
    sent = pickle.dumps(scan.portable(["colour", "ir"]))
    if len(files) > 1:
        write({list(files)[-1]: b"another picture"})
        assert "" != scan.appearance_digest("colour") != before
    shutil.rmtree("scans")
    assert_painted(colour_of(pickle.loads(sent)))


NORMALS = np.abs(POINTS / np.linalg.norm(POINTS, axis=1)[:, None])
UNPAINTED = {
    "a.ply": ply([]),
    "grey.ply": ply_bytes(Mesh(POINTS, TRIANGLES), np.full((len(POINTS), 1), 0.4)),
    "a.obj": obj(""),
    "grey.glb": glb(vertex_colors=[102, 102, 102]),
    "grey texture.glb": glb(trimesh.visual.TextureVisuals(UV)),
    "normals.xyz": lines("", POINTS, NORMALS),
    "a.wrl": vrml(""),
    "a.stl": trimesh.Trimesh(POINTS, TRIANGLES).export(file_type="stl"),
    "a.png": DEPTH,
    "1d2.abs": abs_file(GRID),
}


@pytest.mark.parametrize("name", UNPAINTED)
def test_no_colour_or_a_uniform_one_is_no_appearance(name):
    scan = write({name: UNPAINTED[name]})
    assert colour_of(scan) is None
    assert scan.appearance_digest("colour") == ""


def test_triangles_with_no_texture_are_unknown_and_vertices_with_no_place_are_dropped():
    text = obj(faces=obj_faces(TRIANGLES[~IS_LOWER]) + obj_faces(TRIANGLES[IS_LOWER], "{0}"))
    appearance = colour_of(write({"a.obj": text.replace("v -45.0 55.0", "v nan 55.0"), "a.mtl": MTL, "skin.png": PNG}))
    (vertices, triangles), values = appearance.mesh, at_vertices(appearance)
    assert np.isfinite(vertices).all()
    assert np.isnan(values[triangles]).any(axis=(1, 2)).tolist() == IS_LOWER[1:].tolist()
    assert np.nanmax(np.abs(values - colour_at(vertices))) < 0.03


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", obj(faces=obj_faces(corner="{0}/999"))),
        ("a.ply", ply([f"list uchar uchar {name}" for name in RGB], [[2, 9, 9] * 3] * len(POINTS))),
        ("a.wrl", vrml("texCoord TextureCoordinate { point [0 0] }")),
    ],
    ids=["obj", "ply", "wrl"],
)
def test_damaged_colours_do_not_cost_the_shape(name, text):
    scan = write({name: text})
    assert len(scan.read("auto", CAMERA).mesh.triangles) == len(TRIANGLES)
    with pytest.raises(NoPicture, match="its colours cannot be read"):
        colour_of(scan)


def test_a_figure_of_the_scan_is_not_its_texture():
    scan = write({"head.obj": obj(""), "head.jpg": image_file(PICTURE, "jpeg")})
    save(Figure((1, 1)), Path("head.png"))
    assert_painted(colour_of(scan))


def test_a_fine_texture_is_reduced():
    picture = io.BytesIO()
    Image.fromarray(PICTURE).resize((600, 4096)).save(picture, "jpeg")
    appearance = colour_of(write({"a.obj": obj(""), "a.jpg": picture.getvalue()}))
    assert appearance.picture.shape == (1024, 150, 3)
    assert_painted(appearance)


@pytest.mark.parametrize(
    ("scans", "pictures", "pairs"),
    [
        ([2, 4, 6], [3, 7], {2: 3, 6: 7}),
        ([2, 4], [2, 4], {2: 2, 4: 4}),
        ([1, 2, 3], [2, 3, 4], {1: 2, 2: 3, 3: 4}),
        ([1, 2, 3], [1, 2], {1: 1, 2: 2}),
        ([1, 2, 3], [2, 3], {}),
    ],
)
def test_an_frgc_scan_never_gets_the_picture_of_another_capture(scans, pictures, pairs):
    write({f"02463d{n}.ppm": image_file(levels(GRID) // 2 + n, "ppm") for n in pictures})
    files = {n: write({f"02463d{n}.abs": abs_file(GRID)}) for n in scans}
    found = {n: each.picture for n, scan in files.items() if (each := colour_of(scan))}
    assert {n: round(255 * each[0, 0, 0]) - levels(GRID)[0, 0, 0] // 2 for n, each in found.items()} == pairs


def from_manifest(text):
    write({"set/scans.csv": text})
    config = load_config(None, ["dataset.path=set/scans.csv", "dataset.depth.pixel_mm=10"])
    return config, open_dataset(config)


def saved(picture, kind):
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize(
    "picture",
    [
        *(image_file(levels(GRID), kind) for kind in ("png", "bmp", "ppm", "tiff")),
        image_file(PICTURE, "jpeg"),
        saved(Image.fromarray(levels(GRID)).quantize(), "png"),
        saved(Image.fromarray(levels(GRID)).convert("RGBA"), "png"),
        image_file(np.dstack([levels(GRID), np.zeros((ROWS, COLUMNS), np.uint8)]), "png"),
    ],
    ids=["png", "bmp", "ppm", "tiff", "larger jpeg", "palette", "opaque", "unset alpha"],
)
def test_a_manifest_names_pictures_anywhere(picture):
    write({"set/a.png": DEPTH, "set/b.png": DEPTH, "set/c.png": DEPTH, "elsewhere/a.img": picture})
    config, dataset = from_manifest("path,subject,Color\na.png,x,..\\elsewhere\\a.img\nb.png,y,\nc.png,y,NA\n")
    assert_painted(colour_of(dataset.sources[0]))
    assert [colour_of(scan) for scan in dataset.sources[1:]] == [None, None]
    assert Path("elsewhere/a.img").resolve() in map(Path.resolve, input_files(config, dataset))


@pytest.mark.parametrize(
    ("dtype", "white", "kind"), [("u1", 255, "png"), ("u2", 65535, "png"), ("u2", 65535, "ppm"), ("f4", 1, "tiff")]
)
def test_infrared_has_one_channel(dtype, white, kind):
    write({"set/a.png": DEPTH, "set/a.img": image_file((white * colour_at(GRID)[..., 2]).astype(dtype), kind)})
    (scan,) = from_manifest("path,subject,ir\na.png,x,a.img\n")[1].sources
    infrared = colour_of(scan, "ir")
    assert np.abs(at_vertices(infrared) - colour_at(infrared.mesh.vertices)[:, 2:]).max() < 1.01 / 255
    assert colour_of(scan) is None


def test_a_manifest_gives_a_mesh_its_texture():
    write({"set/a.obj": obj(), "set/b.ply": ply([]), "set/skin.png": PNG})
    with_uv, without = from_manifest("path,subject,colour\na.obj,x,skin.png\nb.ply,y,skin.png\n")[1].sources
    assert_painted(colour_of(with_uv))
    with pytest.raises(NoPicture, match=r"no grid or texture coordinates.*skin\.png"):
        colour_of(without)


def test_a_column_of_hair_colours_names_no_pictures():
    write({"set/a.png": DEPTH})
    _, dataset = from_manifest("path,subject,color\na.png,x,brown\n")
    assert colour_of(dataset.sources[0]) is None
    assert dataset.columns["color"].tolist() == ["brown"]


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (None, "does not exist"),
        (b"", "damaged, or in none of the formats"),
        (image_file(levels(GRID), "bmp")[:200], "damaged or cut short"),
        (image_file(levels(sheet(COLUMNS, ROWS)), "png"), "is 12 × 10 pixels, but the scan is 10 × 12"),
        (image_file(levels(sheet(6, 5)), "png"), "is 5 × 6 pixels"),
        (b"P6 5000 5000 255 ", "more pixels than the limit"),
        (b"P6 90000 90000 255 ", "more pixels than the limit"),
    ],
    ids=["absent", "empty", "cut", "turned", "small", "large", "huge"],
)
def test_a_bad_picture_is_named_with_the_cause(picture, cause):
    scan = write({"a.png": DEPTH} | ({} if picture is None else {"c.png": picture}))._replace(colour=Path("c.png"))
    for each in scan, scan.portable(["colour"]):
        with pytest.raises(FacefuseError, match=rf"c\.png.*{cause}") as error:
            colour_of(each)
        assert not isinstance(error.value, NoPicture)
    assert scan.appearance_digest("colour")


REFERRING = {
    "obj": lambda address: {"set/x/a.obj": obj(), "set/x/a.mtl": f"newmtl skin\nmap_Kd {address}\n"},
    "ply": lambda address: {"set/x/a.ply": ply(["float s", "float t"], UV, comment=f"comment TextureFile {address}\n")},
    "gltf": lambda address: {"set/x/a.gltf": gltf(address)},
    "wrl": lambda address: {
        "set/x/a.wrl": vrml(VRML_UV, f'appearance Appearance {{ texture ImageTexture {{ url "{address}" }} }}')
    },
}


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are opened from now on."""
    names, original = [], io.open

    def record(file, *arguments, **options):
        names.append(Path(file).resolve().name)
        return original(file, *arguments, **options)

    monkeypatch.setattr("io.open", record)
    monkeypatch.setattr("builtins.open", record)
    return names


@pytest.mark.parametrize("kind", REFERRING)
@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("../../private.png", "lies outside"),
        ("{here}/private.png", "lies outside"),
        ("link.png", "lies outside"),
        ("loop/../link.png", "does not exist"),
        ("file://{here}/private.png", "is a URL"),
        ("pipe.png", "is not an ordinary file"),
        ("absent.png", "does not exist"),
    ],
)
def test_a_texture_is_opened_only_inside_the_dataset(kind, address, cause, opened):
    scan = write(REFERRING[kind](address.format(here=Path.cwd())) | {"private.png": PNG})._replace(folder=Path("set"))
    Path("set/x/link.png").symlink_to("../../private.png")
    Path("set/x/loop").symlink_to("loop")
    os.mkfifo("set/x/pipe.png")
    opened.clear()
    scan.appearance_digest("colour")
    for each in scan, scan.portable(["colour"]):
        with pytest.raises(NoPicture, match=cause):
            colour_of(each)
    assert set(opened) <= {scan.path.name, "a.mtl"}


@pytest.mark.parametrize("kind", REFERRING)
def test_the_limit_is_the_folder_of_the_dataset_or_else_of_the_scan(kind, opened):
    alone = write(REFERRING[kind]("../maps/skin.jpg") | {"set/maps/skin.jpg": image_file(PICTURE, "jpeg")})
    (in_folder,) = open_dataset(load_config(None, ["dataset.path=set"])).sources
    opened.clear()
    in_folder.read("auto", CAMERA)
    assert opened == [alone.path.name]
    assert_painted(colour_of(in_folder))
    for scan in alone, alone._replace(folder=Path("manifests")):
        with pytest.raises(NoPicture, match="lies outside"):
            colour_of(scan)


def test_materials_and_pictures_beside_a_scan_are_under_the_same_limit():
    scan = write({"set/a.obj": obj("mtllib ../a.mtl\n"), "a.mtl": "newmtl x\nmap_Kd set/skin.png", "set/skin.png": PNG})
    with pytest.raises(NoPicture, match=r"'\.\./a\.mtl', which lies outside"):
        colour_of(scan)
    write({"private.png": PNG})
    Path("set/a.png").symlink_to("../private.png")
    with pytest.raises(NoPicture, match=r"'a\.png', which lies outside"):
        colour_of(scan)
