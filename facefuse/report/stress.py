"""The tests with missing features that only the report needs."""

from facefuse.evaluation.missing import Condition
from facefuse.evaluation.repeat import Plan
from facefuse.experiment.planning import Selection
from facefuse.experiment.study import Study
from facefuse.report.phrases import BASELINE_RULES
from facefuse.report.settings import PAPER_METHODS, judges_claims

GROWING_SHARES = (0.25, 0.5, 0.75, 1.0)  # of the target set, missing from every scan


def stress_plan(study: Study, selection: Selection) -> Plan | None:
    """With ever more of the target set missing; and for the claims, under both rules for the baselines."""
    config, plan = study.config, study.plan(selection)
    missing = next((condition for condition in plan.conditions if condition.fraction), None)
    if missing is None:
        return None
    usual = [config.target, "best", *PAPER_METHODS]
    wanted = config.report.methods or usual
    conditions = [Condition(share, 1.0, missing.baselines) for share in GROWING_SHARES]
    if judges_claims(study, selection):
        wanted = [*wanted, *usual]
        conditions += (missing._replace(baselines=rule) for rule in BASELINE_RULES)
    new = tuple(condition for condition in dict.fromkeys(conditions) if condition not in plan.conditions)
    systems = tuple(spec for spec in plan.systems if spec.name in wanted and spec.fuses_components)
    return plan._replace(systems=systems, conditions=new, thresholds=False) if systems and new else None
