import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import facefuse
from facefuse import PCALDA, TreeFusion
from tests.support import classes


@parametrize_with_checks([PCALDA(), TreeFusion()])
def test_scikit_learn_s_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "steps", [[SimpleImputer(), TreeFusion((30, 20, 12))], [TreeFusion((30, 20, 12), literal=True), NearestCentroid()]]
)
def test_the_tree_in_a_pipeline_beats_the_weaker_set(steps):
    sets, labels = classes(each=12)
    alone = cross_val_score(make_pipeline(PCALDA(), NearestCentroid()), sets[1], labels, cv=3).mean()
    assert cross_val_score(make_pipeline(*steps), np.hstack(sets), labels, cv=3).mean() > alone > 0.4


def test_our_names_cannot_be_taken():
    with pytest.raises(facefuse.FacefuseError, match="taken"):
        facefuse.add_method("dt", facefuse.Method)
