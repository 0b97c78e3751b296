"""The public databases need licences, so these tests make small ones with the same layouts."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.config.loading import load_config
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.experiment.datasets import open_dataset
from facefuse.experiment.layouts import database_presets
from facefuse.geometry.raster import rasterize
from facefuse.protocols.design import Learning, design_of
from tests.io.writers import bee_file, image_file, signature_set
from tests.support import cli, results

PEOPLE = range(1, 6)
# For each database: a person's files, each with its role in the usual protocol, or None if it is not a scan.
LAYOUTS = {
    "bosphorus": {
        "bs00{0}/bs00{0}_E_HAPPY_0.bnt": "probe",
        "bs00{0}/bs00{0}_N_N_0.bnt": "gallery",
        "bs00{0}/bs00{0}_N_N_1.bnt": "probe",
        "bs00{0}/bs00{0}_YR_R10_0.bnt": "probe",
        "bs00{0}/bs00{0}_N_N_0.png": None,
    },
    "bu3dfe": {
        "F000{0}/F000{0}_AN01WH_F3D.wrl": "probe",
        "F000{0}/F000{0}_HA04WH_F3D.wrl": "probe",
        "F000{0}/F000{0}_NE00WH_F3D.wrl": "gallery",
        "F000{0}/F000{0}_NE00WH_RAW.wrl": None,
    },
    "casia3d": {
        "3D-Face-WRL/00{0}/00{0}-001.wrl": "gallery",
        "3D-Face-WRL/00{0}/00{0}-002.wrl": "probe",
        "3D-Face-WRL/00{0}/00{0}-017.wrl": "probe",
    },
    "facescape": {
        "{0}/models_reg/10_dimpler.obj": "probe",
        "{0}/models_reg/1_neutral.obj": "gallery",
        "{0}/models_reg/3_mouth_stretch.obj": "probe",
        "{0}/dpmap/1_neutral.png": None,
    },
    "frgc": {
        "nd1/Spring2003range/0246{0}d10.abs.gz": "train",
        "nd1/Spring2003range/0246{0}d12.abs.gz": "train",
        "nd1/Fall2003range/0246{0}d98.abs.gz": "gallery",
        "nd1/Fall2003range/0246{0}d100.abs.gz": "probe",
        "nd1/Spring2004range/0246{0}d200.abs.gz": "probe",
    },
    "gavabdb": {"cara{0}_abajo.wrl": "probe", "cara{0}_frontal1.wrl": "gallery", "cara{0}_frontal2.wrl": "probe"},
    "iiitd": {
        **{f"fold1/training/{{0}}/Depth/{n}.png": "gallery" for n in range(4)},
        "fold1/testing/{0}/Depth/1.png": "probe",
        "fold1/testing/{0}/RGB/1.png": None,
        "fold2/training/{0}/Depth/7.png": None,
    },
    "kinectfacedb": {
        "000{0}/s1/3DObj/depth_000{0}_s1_LightOn.obj": "unused",
        "000{0}/s1/3DObj/depth_000{0}_s1_Neutral.obj": "gallery",
        "000{0}/s2/3DObj/depth_000{0}_s2_Neutral.obj": "probe",
        "000{0}/s2/3DObj/depth_000{0}_s2_Smile.obj": "probe",
        "000{0}/s2/Depth/DepthKinect/depth_000{0}_s2_Smile.txt": None,
    },
    "lock3dface": {
        "data/depth/00{0}_Kinect_FE_1DEPTH/01.png": "probe",
        "data/depth/00{0}_Kinect_NU_1DEPTH/01.png": "gallery",
        "data/depth/00{0}_Kinect_NU_1DEPTH/02.png": "probe",
        "data/depth/00{0}_Kinect_OC_1DEPTH/01.png": "probe",
        "data/infrared/00{0}_Kinect_NU_1INFRARED/01.png": None,
    },
    "texas": {
        "PreprocessedImages/Clean_0{0}01_00{0}_20050912160751_Range.png": "gallery",
        "PreprocessedImages/Clean_0{0}02_00{0}_20050912160752_Range.png": "probe",
        "PreprocessedImages/Clean_0{0}03_00{0}_20050912160753_Range.png": "probe",
        "PreprocessedImages/Clean_0{0}01_00{0}_20050912160751_Portrait.png": None,
        "RawImages/Clean_0{0}01_00{0}_20050912160751_Range.png": None,
    },
}
CAMERA = {"iiitd": ["dataset.depth.fx=575"]}


def make(database, folder="db", contents=lambda person, sample: b""):
    """Write the files, and return each scan's role."""
    roles = {}
    for person in PEOPLE:
        for sample, (template, role) in enumerate(LAYOUTS[database].items()):
            path = Path(folder, template.format(person))
            path.parent.mkdir(parents=True, exist_ok=True)
            photograph = image_file(np.zeros((9, 9, 3), np.uint8), "png")
            path.write_bytes(photograph if database == "bosphorus" and not role else contents(person, sample))
            roles[template.format(person)] = role
    return {scan: role for scan, role in roles.items() if role}


def designed(source, *settings):
    config = load_config(source, settings)
    dataset = open_dataset(config)
    return dataset, design_of(config.protocol, dataset, Learning(config.extract.folds, optional=True))


def roles_in(dataset, design):
    (split,) = design.splits
    sides = {"train": split.train, "gallery": split.gallery, "probe": split.probes}
    return dict.fromkeys(dataset.ids, "unused") | {dataset.ids[n]: role for role, side in sides.items() for n in side}


def test_each_preset_has_a_look_alike():
    assert database_presets() == list(LAYOUTS)


@pytest.mark.parametrize("database", LAYOUTS)
def test_a_preset_gives_the_usual_protocol_or_random_splits(database):
    roles, settings = make(database), ["dataset.path=db", *CAMERA.get(database, [])]
    dataset, design = designed(database, *settings)
    assert len(dataset.people) == len(PEOPLE)
    assert roles_in(dataset, design) == roles
    assert all(len(set(values)) > 1 for values in design.breakdown.values())
    _, design = designed(database, *settings, "protocol.train=2")
    assert (design.random, len(design.splits), len(design.splits[0].train)) == (True, 10, 2 * len(PEOPLE))


@pytest.mark.parametrize("database", LAYOUTS)
def test_init_knows_each_layout_and_passes_over_a_second_copy(database):
    roles = make(database)
    make(database, "db/backup of all")
    said = " ".join(cli("init", "db", *(f"--set={each}" for each in CAMERA.get(database, []))).stdout.split())
    assert f"{len(roles)} scans of 5 subjects" in said
    assert database in said
    assert roles_in(*designed("facefuse.yaml")) == roles


def test_init_draws_random_splits_where_the_usual_gallery_is_absent():
    make("bosphorus")
    for path in list(Path("db").glob("*/*_N_N_*")):
        path.rename(str(path).replace("_N_N_", "_E_FEAR_"))
    assert "random" in cli("init", "db").stdout
    assert designed("facefuse.yaml")[1].random


def test_init_takes_frgc_without_its_seasons():
    Path("db").mkdir()
    for name in "02463d2", "02463d10", "04200d4", "04200d6":
        Path(f"db/{name}.abs").touch()
    cli("init", "db")
    assert list(roles_in(*designed("facefuse.yaml")).values()) == ["gallery", "probe"] * 2


def test_the_texas_partitions_give_the_roles():
    scans = list(make("texas"))
    Path("db/Partitions").mkdir()
    lists = {"Gallery": scans[2::3], "Probes": scans[0::3]}
    for name, listed in lists.items():
        names = "\r\n".join(Path(scan).name for scan in listed)
        Path(f"db/Partitions/{name}.txt").write_text(names)
        Path(f"db/Partitions/{name}_2D.txt").write_text(names.replace("Range", "Portrait"))
    for folder in "db", "db/PreprocessedImages":
        roles = roles_in(*designed("texas", f"dataset.path={folder}"))
        assert list(roles.values()) == ["probe", "unused", "gallery"] * len(PEOPLE)
    Path("db", scans[0]).unlink()
    with pytest.raises(FacefuseError, match=r"Probes\.txt.*Clean_0101"):
        designed("texas", "dataset.path=db")


def test_frgc_takes_a_mask_and_still_trains_on_spring_2003():
    roles = make("frgc")
    tested = [scan.removesuffix(".gz") for scan, role in roles.items() if role != "train"]
    subjects = np.array([Path(scan).name[:5] for scan in tested])
    later = np.array(["2004" in scan for scan in tested])
    mask = np.where(subjects[:, None] == subjects, 0xFF, 0x7F) * np.outer(later, ~later)
    Path("t.xml").write_text(signature_set(tested, subjects, with_photographs=True))
    Path("maskIII.mtx").write_bytes(bee_file(mask.astype(np.uint8), queries="t.xml"))
    dataset, design = designed("frgc", "dataset.path=db", "protocol.pairs=maskIII.mtx")
    assert len(design.splits[0].pairs.probes) == 5 * 10
    assert [dataset.ids[n] for n in design.splits[0].train] == [scan for scan in dataset.ids if roles[scan] == "train"]


@cache
def depth_frame(person, sample):
    (x, y, z), triangles = synthetic_scan(0, person, sample).vertices.T, synthetic_scan(0, person, sample).triangles
    depth = -rasterize(x / 2 + 60, 70 - y / 2, z[:, None], triangles, (141, 121))[0]
    return image_file(np.nan_to_num(depth).round().astype(np.uint16), "png")


def test_one_command_runs_a_database_and_breaks_it_down():
    make("lock3dface", contents=depth_frame)
    cli("evaluate", "-c", "lock3dface", "-i", "db", "--ratio", 100, "--set", "dataset.depth.pixel_mm=2")
    assert results("runs/lock3dface")["probes"]["best"] == 15
    assert results("runs/lock3dface")["accuracy"]["best"] > 0.8
    assert {"FE", "NU", "OC"} <= set(pd.read_csv("runs/lock3dface/breakdown.csv").astype(str).to_numpy().ravel())
