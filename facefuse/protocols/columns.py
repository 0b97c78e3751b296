"""The dataset's columns, as the protocol's settings name them."""

import numpy as np

from facefuse.arrays import Strings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, suggest
from facefuse.io.tables import column_key


def column_of(dataset: Dataset, name: str, key: str) -> Strings:
    """A value for each scan. `key` is the setting to blame if there is no such column."""
    columns = {"subject": np.array(dataset.subjects), **dataset.columns}
    if column_key(name) not in columns:
        sources = "Columns come from a manifest given as the dataset, or from named groups in dataset.pattern."
        advice = suggest(name, columns) if dataset.columns else sources
        raise FacefuseError(f"{key}: {dataset.origin} has no column '{name}'. {advice}")
    return columns[column_key(name)]
