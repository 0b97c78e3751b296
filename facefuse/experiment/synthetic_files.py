"""The synthetic faces as files."""

from functools import partial
from pathlib import Path

import pandas as pd

from facefuse.config.schema import Synthetic
from facefuse.datasets.dataset import Source, synthetic_dataset
from facefuse.datasets.folders import SYNTHETIC_MARK
from facefuse.errors import FacefuseError
from facefuse.faces.processing import announce_compiling
from facefuse.io.atomic import write_atomic
from facefuse.io.depth import Camera
from facefuse.io.meshes import ply_bytes
from facefuse.io.tables import csv_bytes
from facefuse.runtime.workers import Workers


def write_synthetic(folder: Path, settings: Synthetic, workers: Workers) -> None:
    """A file that is there already stays. It is an error if it differs from what would be written."""
    dataset = synthetic_dataset(**settings.model_dump())

    def write(name: str, data: bytes) -> None:
        if not (folder / name).exists():
            write_atomic(folder / name, data, public=True)
        elif (folder / name).read_bytes() != data:
            raise FacefuseError(f"{folder / name} is in the way. Choose a new or empty folder.")

    if folder.is_dir() and any(folder.iterdir()) and not (folder / SYNTHETIC_MARK).exists():
        raise FacefuseError(
            f"{folder} holds other files, and synthetic faces must not mix with them. Choose a new or empty folder."
        )
    write(
        SYNTHETIC_MARK,
        f"Synthetic faces by facefuse ({settings}). This file marks results from them as such.\n".encode(),
    )
    announce_compiling()
    for index, data in workers.map("Faces", (partial(_ply, source) for source in dataset.sources), len(dataset.ids)):
        write(dataset.ids[index], data)
    write("scans.csv", csv_bytes(pd.DataFrame({"path": dataset.ids, "subject": dataset.subjects, **dataset.columns})))


def _ply(source: Source) -> bytes:
    appearance = source.appearance("colour", "mm", Camera())
    assert appearance
    return ply_bytes(appearance.mesh, appearance.values)
