"""What the `report` settings mean for one study. All of it can be checked before any work is done."""

import numpy as np
import pandas as pd

from facefuse.arrays import Floats
from facefuse.config.systems import fusion_systems, single_systems
from facefuse.errors import FacefuseError, some, suggest
from facefuse.experiment.planning import Selection, fitted_to, plan_of
from facefuse.experiment.study import Study
from facefuse.io.tables import GROUPED, column_key
from facefuse.protocols.columns import column_of

PAPER_IMAGES = ("mpci", "aei", "ri")
PAPER_METHODS = ("concat", "rrw", "mrrw", "flda", "dt-literal", "dt")
OUR_QUALITY = "quality"
_UNKNOWN = ("", "nan", "na", "n/a", "#n/a", "none", "null")


def check_settings(study: Study, selection: Selection) -> None:
    """Refuse a method or a column of quality that the report could not show."""
    config, tested = study.config, _tested(study, selection)
    known = [spec.name for spec in (*single_systems(config), *fusion_systems(config))]
    known += [name for name in tested if name not in known]
    for name in config.report.methods:
        if name not in known:
            raise FacefuseError(f"report.methods: this run has no '{name}'. {suggest(name, known)}")
    if config.report.methods and set(tested).isdisjoint(config.report.methods):
        raise FacefuseError(
            f"report.methods: this run leaves out {some(config.report.methods)}. Choose from: {some(tested, 40)}."
        )
    listed_quality(study)


def judges_claims(study: Study, selection: Selection) -> bool:
    """By default, whether the config has just the paper's images and methods, and the run tests a tree."""
    config = study.config
    if config.report.claims is not None:
        return config.report.claims
    has_its_images = config.has_scans and not config.dataset.features and set(config.sets) == set(PAPER_IMAGES)
    has_its_methods = {spec.name for spec in fusion_systems(config)} == set(PAPER_METHODS)
    tests_a_tree = any(name in ("dt", "dt-literal") for name in _tested(study, selection))
    return has_its_images and has_its_methods and tests_a_tree


def listed_quality(study: Study) -> Floats | None:
    """Each scan's number in the column that `report.quality` names, or NaN; None if our own quality is meant."""
    name, dataset = study.config.report.quality, study.dataset
    if name is None or (dataset.sources and column_key(name) == OUR_QUALITY and OUR_QUALITY not in dataset.columns):
        return None
    cells = pd.Series(column_of(dataset, name, "report.quality")).str.replace("−", "-")
    is_given = ~cells.str.lower().isin(_UNKNOWN)
    commas = cells[cells.str.contains(",")]
    # A comma is a decimal mark, unless it could just as well group thousands.
    if not commas.str.fullmatch(GROUPED.pattern).all():
        cells = cells.str.replace(",", ".")
    values = pd.to_numeric(cells.where(is_given), errors="coerce").to_numpy(float)
    if len(wrong := np.flatnonzero(is_given & np.isnan(values))):
        raise FacefuseError(
            f"report.quality: the column '{name}' of {dataset.origin} has '{cells[wrong[0]]}' for "
            f"{dataset.ids[wrong[0]]}. Name a column of plain numbers, in which higher is better."
        )
    if not is_given.any():
        raise FacefuseError(f"report.quality: the column '{name}' of {dataset.origin} is empty. Name another.")
    return values


def _tested(study: Study, selection: Selection) -> list[str]:
    return [spec.name for spec in fitted_to(study.design, plan_of(study.config, selection), study.config).systems]
