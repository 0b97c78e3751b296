"""The table of fusion methods. The config check, `facefuse methods` and the report all follow from it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from facefuse.arrays import Floats
from facefuse.fusion import classifiers, decision, feature, score, sensor
from facefuse.fusion.blend import Blend
from facefuse.fusion.score import Learnt
from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Method


class Entry(NamedTuple):
    """A fusion method: the level at which it fuses, a line for `facefuse methods`, and how to make it."""

    level: str
    summary: str
    make: Callable[[], Method]
    merge: Callable[[Sequence[Floats]], Floats] | None = None  # at the sensor level: makes one raw set of several


def _sum(weigh: Callable[..., Floats]) -> Callable[[], Method]:
    return partial(feature.WeightedSum, weigh)


METHODS: dict[str, Entry] = {
    "sensor-sum": Entry("sensor", "Add the standardized images, then PCA+LDA", feature.Single, sensor.sum_sets),
    "sensor-concat": Entry("sensor", "Join the standardized images, then PCA+LDA", feature.Single, sensor.join_sets),
    "concat": Entry("feature", "Join the sets", feature.Concat),
    "sum": Entry("feature", "Add the sets with equal weights", _sum(feature.equally)),
    "rrw": Entry("feature", "Add the sets, weighted by accuracy", _sum(feature.by_accuracy)),
    "mrrw": Entry("feature", "Add the sets, weighted by squared lead in accuracy", _sum(feature.by_squared_lead)),
    "flda": Entry("feature", "Add the sets, weighted by trace", _sum(feature.by_trace)),
    "cca": Entry("feature", "Add the sets' canonical variates", partial(feature.Correlated, whiten=True)),
    "pls": Entry("feature", "Add the sets' partial least squares variates", partial(feature.Correlated, whiten=False)),
    "probabilistic": Entry("feature", "Multiply the sets' class posteriors", feature.Probabilistic),
    "svm": Entry("feature", "A linear SVM on the joined sets", partial(feature.Classifier, feature.svm_outputs)),
    "rbfnn": Entry(
        "feature", "An RBF network on the joined sets", partial(feature.Classifier, feature.rbf_network_outputs)
    ),
    "dt-literal": Entry("feature", "The decision tree as published", partial(Tree, literal=True)),
    "dt": Entry("feature", "The decision tree with our two changes", Tree),
    "score-sum": Entry("score", "A weighted sum of normalized scores", score.ScoreSum),
    "score-product": Entry("score", "A weighted product of normalized scores", score.ScoreProduct),
    "score-blend": Entry("score", "A sum whose weights allow for correlation", Blend),
    "score-logistic": Entry(
        "score", "Logistic regression", partial(Learnt, classifiers.Logistic.fit, 200_000, flexible=False)
    ),
    "score-svm": Entry(
        "score", "An SVM with a Gaussian kernel", partial(Learnt, classifiers.SupportVectors.fit, 3_000)
    ),
    "score-mlp": Entry(
        "score", "A perceptron with one hidden layer", partial(Learnt, classifiers.Perceptron.fit, 10_000)
    ),
    "score-gmm": Entry("score", "The likelihood ratio of Gaussian mixtures", partial(Learnt, classifiers.Mixtures.fit)),
    "score-tree": Entry("score", "A classification tree", partial(Learnt, classifiers.Trees.fit)),
    "score-forest": Entry("score", "A random forest", partial(Learnt, classifiers.Trees.fit_forest)),
    "score-anfis": Entry(
        "score", "An adaptive neuro-fuzzy inference system", partial(Learnt, classifiers.Anfis.fit, flexible=False)
    ),
    "vote-majority": Entry("decision", "Accept if more than half of the systems do", decision.Majority),
    "vote-borda": Entry("decision", "The Borda count of the systems' rankings", decision.Borda),
    "vote-bks": Entry("decision", "Behaviour knowledge space", decision.KnowledgeSpace),
    "vote-bayes": Entry("decision", "Naive Bayes on the systems' decisions", decision.Bayes),
    "vote-and": Entry("decision", "Accept if every system does", decision.And),
    "vote-or": Entry("decision", "Accept if any system does", decision.Or),
    "two-level": Entry("both", "Score fusion of the single sets and the tree", score.TwoLevel),
}
