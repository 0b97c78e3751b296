"""Evaluations and detections as the tables that go on disk."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from facefuse.config.systems import MEAN
from facefuse.datasets.dataset import Dataset
from facefuse.evaluation.bootstrap import Bootstrap
from facefuse.evaluation.groups import group_rates
from facefuse.evaluation.missing import Condition
from facefuse.experiment.repeats import Evaluation
from facefuse.experiment.study import Study
from facefuse.faces.detection import Detection
from facefuse.geometry.occlusion import occluded_share
from facefuse.geometry.rotations import rotation_vector
from facefuse.io.scans import units_of
from facefuse.protocols.design import Design
from facefuse.protocols.files import ROLES

_FIRST_COLUMNS = ["ratio", "method", "missing", "accuracy", "far", "frr", "eer", "probes", "fmr", "fnmr", "fta"]
_CONDITION_COLUMNS = ["missing", "missing_samples", "baselines", "hidden"]


def by_repeat(
    study: Study, evaluations: Sequence[Evaluation], point: Mapping[str, Any], breakdown: bool = False
) -> pd.DataFrame:
    """A row for each ratio, condition, method and repeat; with `breakdown`, for each value of each column too."""
    rows: list[dict[str, Any]] = []
    for evaluation in evaluations:
        for index, (condition, method) in enumerate(evaluation.tests):
            labels = {"ratio": evaluation.ratio or np.nan, "method": method, **condition_columns(condition)}
            for repeat, (rates, breakdowns) in enumerate(zip(evaluation.rates, evaluation.breakdowns, strict=True)):
                parts = breakdowns[index] if breakdown else [rates[index]]
                rows += ({**labels, "repeat": repeat, **part} for part in parts)
    frame = pd.DataFrame(rows)
    keys = [key for key in ("ratio", *_CONDITION_COLUMNS, "column", "value", "repeat") if key in frame]
    singles = frame[frame["method"].isin(study.config.sets)].drop(columns="method")
    mean = singles.groupby(keys, dropna=False, sort=False).mean().reset_index().assign(method=MEAN, threshold=np.nan)
    frame = pd.concat([frame, mean[[*frame.columns]]], ignore_index=True)
    # The mean of the single sets goes after them.
    methods = [*dict.fromkeys(method for _, method in evaluations[0].tests)]
    methods.insert(len(set(methods) & set(study.config.sets)), MEAN)
    block = frame.groupby(["ratio", *_CONDITION_COLUMNS], dropna=False, sort=False).ngroup()
    frame = frame.iloc[np.lexsort([frame["method"].map(methods.index), block])]
    frame = frame.assign(**point_columns(point), synthetic=study.dataset.synthetic)
    return in_column_order(frame)


def groups_table(study: Study, evaluation: Evaluation) -> pd.DataFrame:
    """The rows of groups.csv at one ratio: FNMR and FMR, with intervals, by the columns of `protocol.by`."""
    repeats, rows = len(evaluation.rates), []
    bootstrap = Bootstrap(len(evaluation.counts[0].probes), repeats, study.config.protocol.seed)
    for column, by_method in evaluation.groups.items():
        values = np.unique(study.design.breakdown[column])
        for method, counts in by_method.items():
            if not np.isnan(evaluation.genuine[method].thresholds).any():
                labels = {"ratio": evaluation.ratio or np.nan, "method": method, "column": column}
                rows += [labels | row for row in group_rates(values, counts, bootstrap, repeats)]
    return pd.DataFrame(rows)


def point_columns(point: Mapping[str, Any]) -> dict[str, Any]:
    """A point of a sweep as cells of a table."""
    return {key: value if isinstance(value, int | float | str) else str(value) for key, value in point.items()}


def in_column_order(results: pd.DataFrame) -> pd.DataFrame:
    """The table with its most used columns first."""
    return results[[*_FIRST_COLUMNS, *(column for column in results if column not in _FIRST_COLUMNS)]]


def mean_over_repeats(frame: pd.DataFrame, swept: Sequence[str]) -> pd.DataFrame:
    """Average the rows of `by_repeat` that differ only in their repeat, and count them in `repeats`."""
    keys = [
        key for key in (*swept, "ratio", *_CONDITION_COLUMNS, "method", "column", "value", "synthetic") if key in frame
    ]
    groups = frame.drop(columns="repeat").groupby(keys, dropna=False, sort=False)
    means = groups.mean().assign(repeats=groups.size()).reset_index()
    return means[[*(column for column in frame if column != "repeat"), "repeats"]]


def condition_columns(condition: Condition) -> dict[str, Any]:
    """The cells that say which features were missing, or which occlusion was applied (`hidden`)."""
    if condition.occlusion:
        cells = occluded_share(condition.occlusion), 1.0, "", condition.occlusion
    else:
        cells = condition.fraction, condition.samples, condition.baselines if condition.fraction else "", ""
    return dict(zip(_CONDITION_COLUMNS, cells, strict=True))


def assignments_table(design: Design, dataset: Dataset) -> pd.DataFrame:
    """Each scan's role in each repeat, with gallery rows only where the gallery is not the training scans."""
    ids, parts = np.array(dataset.ids), []
    for repeat, split in enumerate(design.splits):
        gallery = split.gallery[:0] if np.array_equal(split.gallery, split.train) else split.gallery
        for role, scans in zip(ROLES, (split.train, gallery, split.probes), strict=True):
            fold = split.fold if role == "train" else np.nan
            parts.append(pd.DataFrame({"repeat": repeat, "scan": ids[scans], "role": role, "fold": fold}))
    return pd.concat(parts, ignore_index=True)


def scans_table(dataset: Dataset, detections: Sequence[Detection]) -> pd.DataFrame:
    """A row for each scan: where its face is, or why it has none."""
    pose_columns = [*(f"{name}_{axis}" for name in ("nose", "rotvec") for axis in "xyz"), "fit"]
    rows = []
    for scan, subject, detection in zip(dataset.ids, dataset.subjects, detections, strict=True):
        face, pose = detection.pose, np.full(7, np.nan)
        if face and not np.isnan(face.fit):
            pose = np.r_[face.nose.round(3), rotation_vector(face.rotation).round(6), round(face.fit, 4)]
        rows.append(
            {
                "path": scan,
                "subject": subject,
                "status": detection.status,
                **dict(zip(pose_columns, pose, strict=True)),
                "units": units_of(face.scale) if face else "",
                "vertices": detection.vertices,
                "triangles": detection.triangles,
                "synthetic": dataset.synthetic,
                "scale": face.scale if face else np.nan,
                "scale_estimated": bool(face and face.scale_is_estimated),
                "quality": detection.quality,
                "reason": detection.reason,
            }
        )
    return pd.DataFrame(rows)
