"""From a config to what each repeat computes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facefuse.config.schema import Config
from facefuse.config.systems import fusion_systems, single_systems, training_settings, without_training
from facefuse.errors import FacefuseError, some
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.repeat import Plan
from facefuse.fusion.cohort import LEAST_COHORT
from facefuse.fusion.specification import FACE_MODEL, SystemSpec
from facefuse.metrics.calibration import Policy
from facefuse.protocols.design import Design

_ENOUGH_REPEATS = 5


class Selection(NamedTuple):
    """What one call computes, in place of the config's own lists."""

    ratios: tuple[float, ...] = ()
    methods: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    missing_samples: float | None = None
    png: bool = False  # `render` writes each image as a picture too


def plan_of(config: Config, selection: Selection) -> Plan:
    """The systems, and the conditions to test them under."""
    missing, conditions = config.missing, [INTACT]
    for fraction in dict.fromkeys(selection.missing or missing.fractions):
        if fraction and config.target != FACE_MODEL:  # which compares scans without their components
            conditions.append(Condition(fraction, selection.missing_samples or missing.samples, missing.baselines))
    conditions += (Condition(occlusion=region) for region in missing.regions)
    return Plan(
        training_settings(config),
        (*single_systems(config), *fusion_systems(config, selection.methods)),
        tuple(conditions),
        config.target,
        config.protocol.seed,
        Policy(**config.decision.model_dump()),
        config.protocol.attempt,
    )


def fitted_to(design: Design, plan: Plan, config: Config) -> Plan:
    """The plan as this protocol allows it: some systems cannot work in it, and without training few can."""
    if not design.trained:
        systems = tuple(filter(None, (without_training(spec, config) for spec in plan.systems)))
        return plan._replace(systems=systems, conditions=tuple(each for each in plan.conditions if not each.fraction))
    systems = tuple(spec for spec in plan.systems if not _obstacle(spec, design))
    return plan._replace(systems=systems, with_refits=len(design.splits) < _ENOUGH_REPEATS)


def without_sets(plan: Plan, absent: Sequence[str]) -> Plan:
    """The plan without these feature sets, which no scan has."""
    systems = (spec._replace(sets=tuple(name for name in spec.sets if name not in absent)) for spec in plan.systems)
    plan = plan._replace(systems=tuple(spec for spec in systems if spec.sets))
    if not plan.systems:
        raise no_pictures(absent)
    return plan


def no_pictures(sets: Sequence[str]) -> FacefuseError:
    """The error for a run that has only appearance, on scans that have none."""
    return FacefuseError(
        f"No scan has a picture for {some(sets)}, and the run has nothing else. Name the pictures in the "
        "manifest's colour and ir columns, or add an image of shape, such as ri."
    )


def check_methods(config: Config, selection: Selection, design: Design) -> list[str]:
    """Refuse a method that was named and cannot work in this protocol, and say which others are left out."""
    if not design.trained:
        return _check_untrained(config, selection)
    by_name = [text for text in selection.methods or config.methods if text != "all"]
    named = fusion_systems(config, by_name) if by_name else []
    notes = []
    for spec in fusion_systems(config, selection.methods):
        if obstacle := _obstacle(spec, design):
            if spec in named:
                raise FacefuseError(f"methods: {spec.name} {obstacle} Choose another method.")
            notes.append(f"{spec.name} is left out, because it {obstacle}")
    return notes


def check_cohort(design: Design, subjects: Sequence[str], model_subjects: Sequence[str] | None) -> None:
    """Refuse `fusion.cohort` unless each split has enough people who train and are not tested.

    The two lists give the person of each of the dataset's scans, and of each scan that an applied model learnt from.
    """
    for split in design.splits:
        trainees = np.array(model_subjects or [subjects[scan] for scan in split.train])
        if (found := len(set(trainees[split.untested]))) >= LEAST_COHORT:
            continue
        if model_subjects:
            reason = f"the model has {found}; people are known by their ids. Use a model of other people"
        elif not design.trained:
            reason = "nobody trains here. Set protocol.train_subjects or train_where, or name a model in `model`"
        else:
            reason = f"this protocol has {found}. Keep some people for training alone with protocol.train_subjects"
        raise FacefuseError(
            f"fusion.cohort needs at least {LEAST_COHORT} people who train and are not tested, and {reason}, "
            "or remove fusion.cohort."
        )


def _check_untrained(config: Config, selection: Selection) -> list[str]:
    systems = plan_of(config, selection).systems
    needy = [spec.name for spec in systems if not without_training(spec, config)]
    named = [name for name in needy if name in selection.methods]
    if named or len(needy) == len(systems):
        raise FacefuseError(
            f"Nobody trains in this protocol, and {some(named or needy, 4)} cannot do without. Use the built-in face "
            "model with --set extends=best, name a trained model in `model`, or give some scans the 'train' role."
        )
    return [f"Nobody trains, so these are left out: {some(needy, 12)}."] if needy else []


def _obstacle(spec: SystemSpec, design: Design) -> str:
    """Why the system cannot be run on these splits, or nothing."""
    if spec.entry.make().needs_whole_gallery and not all(split.scenario.gallery_trains for split in design.splits):
        return (
            "scores a candidate by its rank among the others, so its threshold can be set only in a protocol whose "
            "training scans are the gallery."
        )
    return ""
