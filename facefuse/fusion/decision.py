"""Fusion of the systems' own decisions, each made at its equal-error threshold. A system with no score abstains."""

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.fusion.score import ScoreFuser
from facefuse.metrics.rates import Scores

_REJECT, _ACCEPT, _ABSTAIN = range(3)


class Vote(ScoreFuser):
    """The base of the rules that fuse decisions. It learns each system's equal-error threshold."""

    def learn(self, scores: Floats, genuine: Bools) -> None:
        self.thresholds_ = np.array([Scores.of_labelled(column, genuine).eer_threshold for column in scores.T])
        # A system that gives everyone the same score has nothing to say either.
        self.thresholds_[np.fmax.reduce(scores) == np.fmin.reduce(scores)] = np.nan

    def votes(self, scores: Floats) -> Ints:
        """(comparisons, systems): whether each system rejects, accepts or abstains."""
        return np.where(np.isnan(scores + self.thresholds_), _ABSTAIN, scores > self.thresholds_)


class Majority(Vote):
    """The share of the votes cast that accept. A tie rejects."""

    decides = True

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        votes = self.votes(scores)
        return (votes == _ACCEPT).sum(axis=1) / np.maximum((votes != _ABSTAIN).sum(axis=1), 1)


class And(Majority):
    """Accept only if every system that votes accepts."""

    ranks = False

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        return np.floor(super().combine(scores, attempts))


class Or(Majority):
    """Accept if any system accepts."""

    ranks = False

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        return np.ceil(super().combine(scores, attempts))


class Bayes(Vote):
    """The log-likelihood ratio of the votes, taken as independent."""

    def learn(self, scores: Floats, genuine: Bools) -> None:
        super().learn(scores, genuine)
        cast = self.votes(scores)[..., None] == [_REJECT, _ACCEPT]
        counts = np.array([cast[kind].sum(axis=0) + 0.5 for kind in (genuine, ~genuine)])
        logs = np.log(counts / counts.sum(axis=2, keepdims=True))
        self.logs_ = np.pad(logs, ((0, 0), (0, 0), (0, 1)))  # (genuine or not, system, vote)

    def likelihoods(self, votes: Ints) -> Floats:
        """(2, comparisons): the log-likelihood of the votes if the claim is genuine, and if it is an impostor's."""
        return self.logs_[:, np.arange(votes.shape[1]), votes].sum(axis=2)

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        high, low = self.likelihoods(self.votes(scores))
        return high - low


class KnowledgeSpace(Bayes):
    """The log-likelihood ratio of the whole pattern of votes, by counting. A rare pattern leans on `Bayes`."""

    def learn(self, scores: Floats, genuine: Bools) -> None:
        super().learn(scores, genuine)
        cells = self._cells(self.votes(scores))
        self.cells_ = [np.sort(cells[kind]) for kind in (genuine, ~genuine)]

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        votes = self.votes(scores)
        cells = self._cells(votes)
        high, low = (
            np.log((seen.searchsorted(cells, "right") - seen.searchsorted(cells) + np.exp(prior)) / (len(seen) + 1))
            for seen, prior in zip(self.cells_, self.likelihoods(votes), strict=True)
        )
        return high - low

    @staticmethod
    def _cells(votes: Ints) -> Ints:
        """A number for each pattern. Beyond 39 systems it wraps round, and two patterns hardly ever meet."""
        return votes @ 3 ** np.arange(votes.shape[1])


class Borda(ScoreFuser):
    """The share of a probe's other candidates that a candidate outranks, averaged over the systems."""

    needs_whole_gallery = True

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        import pandas as pd

        by_probe = pd.DataFrame(scores).groupby(attempts)
        return ((by_probe.rank() - 0.5) / by_probe.transform("count")).mean(axis=1).to_numpy()
