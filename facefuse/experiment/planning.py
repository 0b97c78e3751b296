"""From a config to what each repeat computes."""

from typing import NamedTuple

from facefuse.config.schema import Config
from facefuse.config.systems import fusion_systems, single_systems, training_settings
from facefuse.errors import FacefuseError
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.repeat import Plan
from facefuse.fusion.specification import SystemSpec
from facefuse.metrics.calibration import Policy
from facefuse.protocols.design import Design

_ENOUGH_REPEATS = 5


class Selection(NamedTuple):
    """What one call computes, in place of the config's own lists."""

    ratios: tuple[float, ...] = ()
    methods: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    missing_samples: float | None = None


def plan_of(config: Config, selection: Selection) -> Plan:
    """The systems, and the conditions to test them under."""
    missing, conditions = config.missing, [INTACT]
    for fraction in dict.fromkeys(selection.missing or missing.fractions):
        if fraction:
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


def fitted_to(design: Design, plan: Plan) -> Plan:
    """The plan without the systems that cannot work in this protocol."""
    systems = tuple(spec for spec in plan.systems if not _obstacle(spec, design))
    return plan._replace(systems=systems, with_refits=len(design.splits) < _ENOUGH_REPEATS)


def check_methods(config: Config, selection: Selection, design: Design) -> list[str]:
    """Refuse a method that was named and cannot work in this protocol, and say which `all` must leave out."""
    by_name = [text for text in selection.methods or config.methods if text != "all"]
    named = fusion_systems(config, by_name) if by_name else []
    notes = []
    for spec in fusion_systems(config, selection.methods):
        if obstacle := _obstacle(spec, design):
            if spec in named:
                raise FacefuseError(f"methods: {spec.name} {obstacle} Choose another method.")
            notes.append(f"{spec.name} is left out, because it {obstacle}")
    return notes


def _obstacle(spec: SystemSpec, design: Design) -> str:
    """Why the system cannot be run on these splits, or nothing."""
    if spec.entry.make().needs_whole_gallery and not all(split.scenario.gallery_trains for split in design.splits):
        return (
            "scores a candidate by its rank among the others, so its threshold can be set only in a protocol whose "
            "training scans are the gallery."
        )
    return ""
