"""The scripts that learn the face model."""

from pathlib import Path

import numpy as np
import pytest

from facefuse.geometry import head_model


@pytest.fixture(autouse=True)
def _scripts_on_the_path(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")


def test_a_face_kit_folder_is_read_in_millimetres_without_its_teeth():
    from simulated_people import EXPRESSIONS, NOSE_TIP, read_face_kit

    mean_cm = np.arange(3 * 26719).reshape(-1, 3) % 97
    polygons = "f 1/1 2/2 3/3 4/4\nf 17040/1 17041/2 17042/3\nf 21452/1 21453/2 21454/3\n"
    for name, shift_cm in ("generic_neutral_mesh", 0), ("identity000", 1), ("jawOpen", 2), ("eyeLookUp_L", 3):
        vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in mean_cm + shift_cm)
        Path(f"{name}.obj").write_text(f"{vertices}vt 0 0\n{polygons}")
    kit = read_face_kit(Path())
    assert kit.triangles.tolist() == [[0, 1, 2], [0, 2, 3], [14062, 14063, 14064]]
    np.testing.assert_array_equal(kit.mean[14062], 10 * (mean_cm[21451] - mean_cm[NOSE_TIP]))
    np.testing.assert_array_equal(kit.identity, np.full((1, 17202, 3), 10))
    np.testing.assert_array_equal(kit.expression, np.full((1, 17202, 3), 20))
    assert kit.pairs[:, 0].tolist() == [name == "jawOpen" for name in EXPRESSIONS]


def test_the_script_gives_the_packaged_head(outside, monkeypatch):
    import learn_face_model

    monkeypatch.setattr("sys.argv", ["learn", str(outside / "ict/ict.npz"), "--scans", "4", "--output", "head.npz"])
    learn_face_model.main()
    learnt, packaged = head_model.HeadModel.load(Path("head.npz")), head_model.built_in_head()
    np.testing.assert_allclose(learnt.mean, packaged.mean, atol=0.01)
    # The few scans turn the components otherwise, but each point varies as much.
    spreads_mm = [np.linalg.norm(each.components, axis=(1, 2)) for each in (learnt, packaged)]
    np.testing.assert_allclose(*spreads_mm, rtol=0.02)
