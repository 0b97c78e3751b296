"""The built-in face model: its arithmetic, a shape model that it never saw, and real Kinect scans."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_curve

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.features import face_model
from facefuse.features.beliefs import log_ratios
from facefuse.features.face_model import FaceModel
from facefuse.geometry import head_model
from facefuse.geometry.head_fit import FEATURES, HEAD, OBSERVATION_SIZE, Capture, fit_head, observe
from facefuse.geometry.mesh import Mesh, submesh, triangles_among
from facefuse.geometry.radii import CENTRE_MM, gaps_mm, unroll
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.rotations import turn
from facefuse.io.depth import Camera
from facefuse.io.scans import read_scan

MODEL = FaceModel.built_in()
NO_FACE = np.full(OBSERVATION_SIZE, np.nan, np.float32)


def frontal(scan, from_front=False):
    pose = find_face(scan, from_front=from_front)
    return pose and crop(scan, pose, 170)


def part_of(mesh, chosen):
    return submesh(mesh, triangles_among(mesh.triangles, chosen))


@cache
def synthetic():
    """Observations and labels of 20 people with four scans each, the frontal one first."""
    meshes = [frontal(synthetic_scan(3, person, sample)) for person in range(20) for sample in (0, 1, 4, 6)]
    return np.array([observe(mesh) for mesh in meshes]), np.repeat(np.arange(20), 4)


@cache
def kinect(folder):
    """The same for a version of RAP3DF."""
    paths = sorted(folder.glob("*/*.png"), key=lambda path: (path.parent, "front" not in path.name, path))
    observations = []
    for path in paths:
        with path.open("rb") as file:
            mesh = frontal(read_scan(file, path.name, camera=Camera(365, 365)).mesh, from_front=True)
        observations.append(observe(mesh) if mesh else NO_FACE)
    return np.array(observations), np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def one_scan_gallery(model, observations, labels):
    """Scores of the other scans against each person's first, and which pairs are mated. No face scores lowest."""
    statistics, first = model.encode(observations), np.unique(labels, return_index=True)[1]
    scores = model.compare(np.delete(statistics, first, axis=0), statistics[first])
    return np.nan_to_num(scores, nan=-99), np.delete(labels, first)[:, None] == labels[first]


def rank_1(scores, mated):
    return np.mean(scores[mated] > np.where(mated, -np.inf, scores).max(axis=1))


def eer(scores, mated):
    false_matches, true_matches, _ = roc_curve(mated.ravel(), scores.ravel())
    return np.maximum(false_matches, 1 - true_matches).min()


def random_statistics(count, seed=0):
    rng = np.random.default_rng(seed)
    precisions = np.exp(rng.normal(-1, 1.5, (count, FEATURES)))
    return np.hstack([rng.normal(0, np.sqrt(precisions + precisions**2)), precisions], dtype=np.float32)


@pytest.mark.parametrize("kinship", [0.0, 0.6])
def test_the_ratio_is_that_of_two_gaussian_densities(kinship):
    statistics = random_statistics(2)
    precisions = statistics[:, FEATURES:][:, HEAD].astype(float)
    values = statistics[:, HEAD] / precisions
    variances = np.diag((1 + face_model._SHARED_ERROR + 1 / precisions).ravel())
    shared = np.kron([[0, 1], [1, 0]], np.eye(values.shape[1]))
    related, unrelated = (
        multivariate_normal(cov=each).logpdf(values.ravel())
        for each in (variances + shared, variances + kinship * shared)
    )
    beliefs = face_model._beliefs(statistics, HEAD)
    assert log_ratios(beliefs, beliefs, kinship)[0, 1] == pytest.approx(related - unrelated, abs=1e-3)


def test_the_ratio_stays_finite_for_templates_of_any_number_of_scans():
    statistics = random_statistics(2) * 1e9
    assert np.isfinite(MODEL.compare(statistics, statistics)).all()


def test_a_score_depends_on_its_pair_alone_and_not_on_their_order():
    statistics = random_statistics(700)
    scores = MODEL.compare(statistics[:5], statistics)
    assert scores.shape == (5, 700)
    np.testing.assert_allclose(scores[:, :5], scores[:, :5].T, atol=1e-3)
    np.testing.assert_allclose(MODEL.compare(statistics[690:691], statistics[3:4]), scores[3, 690], atol=1e-3)
    np.testing.assert_allclose(MODEL.compare(statistics, statistics[:5]), scores.T, atol=1e-3)
    assert MODEL.compare(statistics[:0], statistics).shape == (0, 700)


def test_a_scan_with_no_face_gives_nan_and_spoils_no_other():
    statistics = MODEL.encode(np.array([synthetic()[0][0], NO_FACE]))
    assert statistics.shape == (2, 2 * FEATURES) and statistics.dtype == np.float32
    assert np.isnan(MODEL.compare(statistics, statistics)).tolist() == [[False, True], [True, True]]
    assert np.isnan(MODEL.identity(statistics)).mean(axis=1).tolist() == [0, 1]


def test_a_mesh_that_shows_no_head_is_observed_as_nan():
    mesh = frontal(synthetic_scan(3, 0, 0))
    for nothing in Mesh(mesh.vertices, mesh.triangles[:0]), Mesh(mesh.vertices + 500, mesh.triangles):
        assert np.isnan(observe(nothing)).all()


def test_a_scrap_of_a_face_supports_no_decision():
    mesh = frontal(synthetic_scan(3, 0, 0))
    scrap = MODEL.encode(observe(part_of(mesh, np.linalg.norm(mesh.vertices - (45, -20, -40), axis=1) < 32))[None])
    whole = MODEL.encode(synthetic()[0])
    assert np.abs(MODEL.compare(scrap, whole)).max() < 2
    assert np.abs(MODEL.compare(np.zeros((1, 2 * FEATURES)), whole)).max() == 0


def test_the_fit_recovers_a_head_of_the_model_from_a_poor_registration():
    head = head_model.built_in_head()
    truth = np.random.default_rng(0).standard_normal(head_model.IDENTITY)
    points = head.mean.T + head.components[..., HEAD] @ truth
    right, left, above, below = head.neighbours
    own = np.arange(len(points))
    triangles = np.vstack([np.column_stack([own, right, above]), np.column_stack([own, left, below])]).astype(np.int32)
    radii = unroll(Mesh(points @ turn(5, -4, 3).T + CENTRE_MM + (3, -2, 2), triangles))[0]
    fit = fit_head(Capture(radii.astype(np.float32), np.array([0, 0, 1], np.float32), spacing_mm=1.0), head)
    assert np.corrcoef(fit.head.mean[:40], truth[:40])[0, 1] > 0.85
    assert np.abs((fit.head.mean - truth) / np.sqrt(fit.head.covariance.diagonal())).max() < 4


def test_gaps_are_measured_along_the_rays():
    plane = Mesh(np.array([[-60.0, -40, 0], [60, -40, 0], [0, 70, 0]]), np.array([[0, 1, 2]], np.int32))
    corner_radii = np.linalg.norm(plane.vertices - CENTRE_MM, axis=1)
    sphere = Mesh(CENTRE_MM + 90 * (plane.vertices - CENTRE_MM) / corner_radii[:, None], plane.triangles)
    gaps = gaps_mm(unroll(sphere)[0], np.array([[0, 0, 80], [3, 4, 100], [80, 0, 0], [0, 0, -80.0]]).T)
    np.testing.assert_allclose(gaps, [10, 90 - np.hypot(5, 100), np.nan, np.nan], atol=1e-6)


def test_it_tells_apart_the_people_of_another_shape_model():
    scores, mated = one_scan_gallery(MODEL, *synthetic())
    assert rank_1(scores, mated) > 0.65 and eer(scores, mated) < 0.14


def test_a_template_of_three_scans_beats_one_scan():
    statistics = MODEL.encode(synthetic()[0]).reshape(20, 4, -1)
    one, three = (MODEL.compare(statistics[:, 3], statistics[:, :count].sum(axis=1)) for count in (1, 3))
    assert rank_1(three, np.eye(20, dtype=bool)) > rank_1(one, np.eye(20, dtype=bool))


def test_adapting_helps_other_people_and_little_training_does_no_harm():
    observations, labels = synthetic()
    tested = observations[labels >= 10], labels[labels >= 10]
    before = eer(*one_scan_gallery(MODEL, *tested))
    for scans, change in (1, 0.02), (2, 0.02), (8, 0.02), (40, -0.01):
        assert eer(*one_scan_gallery(MODEL.adapted(observations[:scans], labels[:scans]), *tested)) < before + change


def test_adapting_leaves_out_scans_with_no_face():
    observations, labels = synthetic()
    expected = MODEL.adapted(observations, labels).encode(observations)
    padded = MODEL.adapted(np.vstack([observations, NO_FACE]), np.append(labels, 99))
    np.testing.assert_array_equal(padded.encode(observations), expected)
    np.testing.assert_array_equal(MODEL.adapted(NO_FACE[None], [0]).encode(observations), MODEL.encode(observations))


def test_an_adapted_model_survives_a_file():
    observations, labels = synthetic()
    model = MODEL.adapted(observations, labels)
    np.savez("model.npz", **model.to_arrays())
    with np.load("model.npz", allow_pickle=False) as arrays:
        np.testing.assert_array_equal(FaceModel.from_arrays(arrays).encode(observations), model.encode(observations))


def test_the_packaged_file_is_small():
    assert head_model.FILE.stat().st_size < 5e6


@pytest.mark.parametrize(("version", "least_rank_1", "most_eer"), [("v1", 0.90, 0.06), ("v2", 0.80, 0.085)])
def test_it_recognizes_real_people_from_one_scan(outside, version, least_rank_1, most_eer):
    scores, mated = one_scan_gallery(MODEL, *kinect(outside / f"rap3df-{version}"))
    assert rank_1(scores, mated) > least_rank_1 and eer(scores, mated) < most_eer


@pytest.mark.parametrize(("version", "least_named"), [("v1", 0.65), ("v2", 0.4)])
@pytest.mark.parametrize("people", [1, 10])
def test_the_threshold_keeps_out_real_strangers(outside, version, least_named, people):
    scores, mated = one_scan_gallery(MODEL, *kinect(outside / f"rap3df-{version}"))
    rng, strangers, named = np.random.default_rng(0), [], []
    for _ in range(300):
        gallery = rng.choice(scores.shape[1], people, replace=False)
        accepted, enrolled = (
            scores[:, gallery].max(axis=1) > MODEL.threshold(0.01, people),
            mated[:, gallery].any(axis=1),
        )
        right = mated[np.arange(len(scores)), gallery[scores[:, gallery].argmax(axis=1)]]
        strangers.extend(accepted[~enrolled])
        named.extend((accepted & right)[enrolled])
    assert np.mean(strangers) < 0.03 and np.mean(named) > least_named


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_adapting_to_real_people_helps_others_and_keeps_the_threshold(outside, version):
    observations, labels = kinect(outside / f"rap3df-{version}")
    errors = []
    for trains in labels % 2 == 0, labels % 2 == 1:
        model = MODEL.adapted(observations[trains], labels[trains])
        before, after = (one_scan_gallery(each, observations[~trains], labels[~trains]) for each in (MODEL, model))
        errors.append(eer(*after) - eer(*before))
        scores, mated = after
        assert np.mean(scores[~mated] > model.threshold(0.01)) < 0.03
        assert np.mean(scores[mated] > model.threshold(0.01)) > 0.5
    assert np.mean(errors) < 0.005


def test_a_scan_of_unknown_size_scores_the_same_at_any_size():
    mesh = frontal(synthetic_scan(3, 0, 0))
    other = MODEL.encode(observe(frontal(synthetic_scan(3, 0, 1)))[None])

    def score(size, size_is_known):
        return MODEL.compare(
            MODEL.encode(observe(Mesh(mesh.vertices * size, mesh.triangles), size_is_known)[None]), other
        )[0, 0]

    assert score(0.93, True) < score(1, True) - 3
    assert score(0.93, False) == pytest.approx(score(1, False), abs=1.5)
