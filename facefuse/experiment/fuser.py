"""A fuser: score fusion methods that were trained on some systems' scores, and the file that keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError, some, suggest
from facefuse.experiment.aligned_scores import AlignedScores
from facefuse.experiment.fused_systems import FusedSystem
from facefuse.fusion.registry import METHODS
from facefuse.fusion.score import ScoreFuser
from facefuse.io.archives import FUSER, Stored
from facefuse.metrics.calibration import Calibration, Policy
from facefuse.recognition.provenance import check_present
from facefuse.runtime.fingerprints import plug_in_fingerprints

DEFAULT_METHODS = ("score-sum", "score-product", "score-logistic")
_TRIAL_ROWS = 200


class Decision(NamedTuple):
    """How a system's or a method's scores are calibrated and then accepted."""

    calibration: Calibration
    columns: dict[str, float]  # the threshold and its expected rates, as results.csv has them

    @classmethod
    def fit(cls, scores: Floats, train: AlignedScores, policy: Policy, votes: bool = False) -> "Decision":
        """From a development score for each training comparison."""
        point = policy.operating_point(scores[train.genuine], scores[~train.genuine], votes)
        return cls(point.calibration, point.columns())


@dataclass(frozen=True)
class Fuser:
    """`decisions` has an item for each of the `systems` and the `methods`, by name."""

    systems: Sequence[FusedSystem]
    methods: dict[str, ScoreFuser]
    decisions: dict[str, Decision]
    policy: Policy

    @classmethod
    def train(
        cls, systems: Sequence[FusedSystem], train: AlignedScores, methods: dict[str, ScoreFuser], policy: Policy
    ) -> tuple["Fuser", dict[str, Floats]]:
        """The fuser, and each method's calibrated development scores, on which its threshold was set."""
        probes, ids = train.probe_numbers, train.identities
        people = None if ids is None or ids.real is None else ids.real.codes
        decisions, development = {}, {}
        for system, scores in zip(systems, train.scores.T, strict=True):
            decisions[system.name] = Decision.fit(scores, train, policy)
        for name, method in methods.items():
            scores = method.fit_scores(train.scores, train.genuine).fuse_held_out(
                train.scores, train.genuine, probes, people
            )
            decisions[name] = Decision.fit(scores, train, policy, method.decides)
            development[name] = decisions[name].calibration(scores)
        return cls(systems, methods, decisions, policy), development

    def fuse(self, name: str, scores: Floats, probes: Ints) -> Floats:
        """One method's calibrated score for each row of (comparisons, systems) similarities."""
        return self.decisions[name].calibration(self.methods[name].fuse(scores, probes))

    def only(self, names: Sequence[str]) -> "Fuser":
        """With these of its methods. No names, or `all`, keep every one."""
        if unknown := [name for name in names if name not in (*self.methods, "all")]:
            raise FacefuseError(
                f"--method: this fuser was not trained with '{unknown[0]}'. Choose from: {some([*self.methods], 40)}."
            )
        if not names or "all" in names:
            return self
        return replace(self, methods={name: self.methods[name] for name in names})

    def save(self, path: Path, train: AlignedScores) -> None:
        """Write the fuser whole or not at all, for its owner alone. It replaces no file but another fuser.

        What a plug-in learns need not be plain arrays, so it is kept as its training scores, and is fitted again.
        """
        stored: Stored = {"plug_ins": {}, "methods": {}}
        rows = np.linspace(0, len(train.scores) - 1, min(_TRIAL_ROWS, len(train.scores))).astype(int)
        for name, method in self.methods.items():
            kept: Stored = {"normalization": method.normalization}
            if fingerprints := plug_in_fingerprints((), METHODS[name]):
                stored["plug_ins"] |= fingerprints
                stored["training"] = {"scores": train.scores, "genuine": train.genuine, "trial_rows": rows}
                kept["trial"] = method.fuse(train.scores[rows], rows)
            else:
                kept["parameters"] = method.parameters()
            stored["methods"][name] = kept
        stored["systems"] = [system._asdict() for system in self.systems]
        stored["decisions"] = {name: decision._asdict() for name, decision in self.decisions.items()}
        FUSER.save(path, stored | {"policy": self.policy._asdict()})

    @classmethod
    def load(cls, path: Path) -> "Fuser":
        """Read a fuser's file. The plug-ins that it was made with must have been added."""
        with FUSER.reading(path) as (stored, _):
            check_present(stored["plug_ins"], str(path))
            fuser = cls(
                [FusedSystem(**each) for each in stored["systems"]],
                {name: _restored(name, stored, path) for name in stored["methods"]},
                {
                    name: Decision(Calibration(*each["calibration"]), dict(each["columns"]))
                    for name, each in stored["decisions"].items()
                },
                Policy(**stored["policy"]),
            )
            # Arrays that do not fit together show here, where the file is then called damaged.
            for name in fuser.methods:
                fuser.fuse(name, np.zeros((1, len(fuser.systems))), np.zeros(1, np.int64))
            return fuser


def score_fusers(names: Sequence[str], normalization: str) -> dict[str, ScoreFuser]:
    """The methods with these names, untrained. No names give the default ones, and `all` gives every one."""
    made = {name: entry.make() for name, entry in METHODS.items() if entry.level in ("score", "decision")}
    fusers = {name: method for name, method in made.items() if isinstance(method, ScoreFuser)}
    for name in names:
        if name not in (*fusers, "all"):
            raise FacefuseError(f"'{name}' is not a method that fuses scores or decisions. {suggest(name, fusers)}")
    for fuser in fusers.values():
        fuser.normalization = normalization
    return fusers if "all" in names else {name: fusers[name] for name in names or DEFAULT_METHODS}


def _restored(name: str, stored: Stored, path: Path) -> ScoreFuser:
    kept = stored["methods"][name]
    if name not in METHODS:
        raise FacefuseError(f"{path} has the method '{name}', which this facefuse lacks. Upgrade facefuse.")
    method = score_fusers([name], kept["normalization"])[name]
    if "parameters" in kept:
        return method.with_parameters(kept["parameters"])
    scores, genuine, rows = (stored["training"][key] for key in ("scores", "genuine", "trial_rows"))
    trial = method.fit_scores(scores, genuine).fuse(scores[rows], rows)
    if not np.allclose(trial, kept["trial"], rtol=1e-9, atol=1e-12, equal_nan=True):
        raise FacefuseError(
            f"The plug-in's method '{name}' no longer gives the scores that it gave when {path} was saved. "
            "Use the earlier version of the plug-in, give any random numbers in it a seed, or train the fuser again."
        )
    return method
