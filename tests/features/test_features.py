import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from facefuse.features.extractors import PcaLda, TrainingSet
from facefuse.features.lda import fit_lda
from facefuse.features.pca import Components
from tests.support import classes


def test_lda_agrees_with_scikit_learn():
    (data, *_), labels = classes(people=5, each=20)
    theirs = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.2).fit(data, labels).scalings_[:, :4]
    ours = fit_lda(data, labels, 0.2)
    # scikit-learn shrinks the total scatter too, which turns its axes a little.
    assert np.degrees(subspace_angles(ours, theirs)).max() < 8
    exact = LinearDiscriminantAnalysis(solver="eigen").fit(data, labels).scalings_[:, :4]
    np.testing.assert_allclose(np.abs(fit_lda(data, labels, 0)), np.abs(exact), atol=1e-5)


def test_the_axes_do_not_depend_on_the_order_of_the_rows():
    (data, *_), labels = classes()
    np.testing.assert_allclose(fit_lda(data, labels, 0.2), fit_lda(data[::-1], labels[::-1], 0.2), atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 300), (300, 40), (500, 600)], ids=["wide", "tall", "large"])
def test_pca_on_a_subset_agrees_with_scikit_learn(shape):
    data = np.random.default_rng(0).normal(size=shape) * 0.9 ** np.arange(shape[1])
    rows = np.arange(5, len(data))
    ours = Components(data).fit(rows, 6).points()
    np.testing.assert_allclose(
        np.abs(ours), np.abs(PCA(6, svd_solver="full").fit(data[rows]).transform(data)), atol=1e-5
    )


@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_singular_scatter_constant_pixels_and_lone_scans(shrinkage):
    labels = np.array([0, 0, 1, 1, 2, 3])
    data = np.column_stack([np.eye(4)[labels], np.ones((6, 30))])
    projection = PcaLda(100, shrinkage).fit(TrainingSet(data, labels), np.arange(6)).transform
    assert np.isfinite(projection(data)).all()
    assert len(np.unique(projection(data).round(3), axis=0)) == 4


def test_an_empty_cell_gets_the_mean_and_an_empty_row_stays_missing():
    (data, *_), labels = classes()
    projection = PcaLda(10, 0.2).fit(TrainingSet(data, labels), np.arange(len(data))).transform
    gap, filled = data[0].copy(), data[0].copy()
    gap[3], filled[3] = np.nan, data[:, 3].mean()
    features = projection(np.array([gap, filled, gap * np.nan]))
    np.testing.assert_allclose(features[0], features[1])
    assert np.isnan(features[2]).all()


@pytest.mark.parametrize("width", [12, 300])
@pytest.mark.parametrize("for_new_people", [False, True])
def test_a_fit_to_some_rows_treats_the_others_as_new_scans(width, for_new_people):
    (data,), labels = classes(people=6, widths=[width], spread=[1])
    extractor = PcaLda(20, 0.2, for_new_people).fit(TrainingSet(data, labels), np.arange(3, len(data), 2))
    np.testing.assert_allclose(extractor.transform(data), extractor.training_features_, atol=1e-6)
    assert extractor.training_features_.shape[1] == (min(width, 20) if for_new_people else 5)
