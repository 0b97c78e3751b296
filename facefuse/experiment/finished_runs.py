"""Read an output folder that `evaluate` or `fuse-scores` finished, in this version or an earlier one."""

import io
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefuse.config.schema import Config
from facefuse.config.systems import MEAN
from facefuse.errors import FacefuseError
from facefuse.experiment.experiment import ratio_folder
from facefuse.experiment.repeats import Ratio
from facefuse.fusion.registry import METHODS
from facefuse.io.cells import clean_text
from facefuse.io.comparisons import Comparisons, ScoreOptions
from facefuse.io.journal import read_journal
from facefuse.io.scores import read_scores
from facefuse.io.yaml_text import parse_yaml
from facefuse.runtime.output import file_name

_RATES = ("ratio", "missing", "accuracy", "eer", "far", "frr", "probes", "impostor")
_NOT_SETTINGS = ("output", "cache", "sweep")
_AS_WRITTEN = ScoreOptions(keep_self=True, needs_labels=False)


class RunFolder:
    """The files of a finished run. Each is checked against the folder's journal, if that was copied with them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_dir():
            cause = "is a file" if path.exists() else "does not exist"
            raise FacefuseError(
                f"{path} {cause}. Name the output folder of a run, such as runs/paper; `metrics` compares score files."
            )
        self._journal = read_journal(path)
        notes = [self._journal.notes.get(stage) for stage in ("evaluate", "fuse-scores")]
        was_stopped = any(note and not note.get("stamp") for note in notes)
        if was_stopped or not self.has("results.csv"):
            self._refuse_unfinished()

    def has(self, name: str) -> bool:
        """Whether the run wrote this file."""
        return name in self._journal.files if self._journal.files else (self.path / name).is_file()

    def read(self, name: str) -> bytes:
        """A file as the run wrote it."""
        if not (self.path / name).is_file():
            raise self.damaged(f"{name} is missing")
        data = (self.path / name).read_bytes()
        if versions := self._journal.files.get(name):
            if (len(data), zlib.crc32(data)) != (versions[-1].size, versions[-1].crc):
                raise self.damaged(f"{name} is not as facefuse wrote it")
        elif name.endswith(".csv") and not data.endswith(b"\n"):
            raise self.damaged(f"{name} is cut short")
        return data

    def table(self, name: str, text: tuple[str, ...], numbers: tuple[str, ...]) -> pd.DataFrame:
        """One of the run's tables, which must have these columns of text and of numbers."""
        data, kinds = self.read(name), dict.fromkeys(text, "str") | dict.fromkeys(numbers, "float64")
        try:
            table = pd.read_csv(io.BytesIO(data), dtype=kinds, keep_default_na=False, na_values=[""])
        except ValueError as error:
            raise self.damaged(f"{name} cannot be read as a table") from error
        if table.empty or not kinds.keys() <= {*table} or table[text[0]].isna().any():
            raise self.damaged(f"{name} lacks rows or columns")
        words = table.select_dtypes(exclude=["number", "bool"])
        return table.assign(**words.map(lambda cell: clean_text(cell) if isinstance(cell, str) else cell))

    def damaged(self, cause: str) -> FacefuseError:
        """The error for a fault in this folder."""
        return FacefuseError(f"{self.path} is damaged: {cause}. Repeat the command that wrote it, or copy it again.")

    def _refuse_unfinished(self) -> None:
        if self.has("config.yaml"):
            raise FacefuseError(
                f"{self.path} is unfinished: its evaluation is running, was stopped, or has not begun. "
                f"Finish it with: facefuse evaluate -c {self.path / 'config.yaml'} -o {self.path}"
            )
        raise FacefuseError(
            f"{self.path} has no finished results.csv. Name the output folder of `run` or `evaluate`, "
            "or of `fuse-scores` on labelled scores."
        )


@dataclass(frozen=True, eq=False)
class Point:
    """A run, or one point of its sweep."""

    name: str
    folder: RunFolder
    swept: dict[str, Any]
    settings: dict[str, Any]  # by dotted key; empty for `fuse-scores`
    results: pd.DataFrame  # the rows of the intact scans, without the mean of the single sets
    scans: pd.DataFrame | None  # scans.csv, if it is of this point's dataset

    @property
    def ratios(self) -> list[Ratio]:
        """With the largest first."""
        return sorted(self.results["ratio"].dropna().unique().tolist(), reverse=True) or [None]

    @property
    def repeats(self) -> int:
        """The number of splits over which the results are means."""
        return int(self.results["repeats"].iloc[0]) if "repeats" in self.results else 1

    def at(self, ratio: Ratio) -> pd.DataFrame:
        """The results at one ratio, by method."""
        rows = self.results if ratio is None else self.results[self.results["ratio"] == ratio]
        return rows.set_index("method")

    @property
    def main_method(self) -> str:
        """What the run is about, whatever its results: `best`, or its config's last method, or its reference."""
        rows = self.at(self.ratios[0])
        listed = [str(method).partition("=")[0] for method in np.ravel(self.settings.get("methods", "score-sum"))]
        fusions = [name for name in rows.index if name in METHODS]  # `--method` may have chosen others than the config
        # An experiment starts with its single sets, and `fuse-scores` with systems whose scores it does not keep.
        last_resort = rows.index[0 if self.settings else -1]
        wanted = ["best", *reversed(listed), *reversed(fusions), self.settings.get("report.reference"), last_resort]
        present = [name for name in wanted if name in rows.index]
        return str(next((name for name in present if not np.isnan(rows.loc[name, "eer"])), present[0]))

    def score_files(self, ratio: Ratio, method: str) -> list[str]:
        """The probes' scores in each repeat that was kept. `fuse-scores` keeps none of the systems that it fuses."""
        folder = "scores/"
        if self.settings:
            folder += "".join(file_name(f"{key}={value}") + "/" for key, value in self.swept.items())
            folder += f"{ratio_folder(ratio)}/"
        names: list[str] = []
        for repeat in range(self.repeats):
            stem = f"{folder}repeat-{repeat}/{method}-probe" if repeat else f"{folder}{method}-probe"
            kept = [stem + suffix for suffix in (".csv", ".npz") if self.folder.has(stem + suffix)]
            if not kept:
                break
            names.append(kept[0])
        if self.settings and not names:
            raise self.folder.damaged(f"{folder}{method}-probe.csv is missing")
        return names

    def read_scores(self, name: str) -> Comparisons:
        """One of `score_files`."""
        self.folder.read(name)
        return read_scores(self.folder.path / name, _AS_WRITTEN)


@dataclass(frozen=True)
class Run:
    """A finished run: all of its results.csv, and its one point or those of its sweep."""

    name: str
    folder: RunFolder
    results: pd.DataFrame
    points: list[Point]


def read_run(path: Path, name: str) -> Run:
    """The run in this folder, which is left as it is."""
    folder = RunFolder(path)
    results = folder.table("results.csv", ("method",), _RATES)
    is_experiment = "repeats" in results
    config = parse_yaml(folder.read("config.yaml"), str(path / "config.yaml")) if is_experiment else {}
    if not isinstance(config, dict) or (is_experiment and "protocol" not in config):
        raise folder.damaged("config.yaml is not the config of a run")
    scans = None
    if folder.has("scans.csv"):
        scans = folder.table("scans.csv", ("path", "subject"), ("vertices",)).set_index("path")
    sweep = config.get("sweep") or {}
    intact = results[(results["missing"] == 0) & (results["method"] != MEAN)]
    grid = [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]
    if not sweep.keys() <= {*results}:
        raise folder.damaged("results.csv does not have the sweep of config.yaml")
    # The points are in the order of the grid, and a value that it lists twice has its rows once.
    grid = list({str(swept): swept for swept in grid}.values())
    blocks = [rows for _, rows in intact.groupby([*sweep], sort=False, dropna=False)] if sweep else [intact]
    if len(blocks) != len(grid) or any(rows.empty or rows.duplicated(["ratio", "method"]).any() for rows in blocks):
        raise folder.damaged("results.csv does not have one row for each method, ratio and point of the sweep")
    points = []
    for swept, rows in zip(grid, blocks, strict=True):
        label = ", ".join(f"{key}={setting_text(value)}" for key, value in swept.items())
        of_dataset = all(value == grid[0][key] for key, value in swept.items() if key.startswith("dataset"))
        settings = _dotted({key: value for key, value in config.items() if key not in _NOT_SETTINGS}) | _dotted(swept)
        points.append(
            Point(f"{name} [{label}]" if swept else name, folder, swept, settings, rows, scans if of_dataset else None)
        )
    return Run(name, folder, results, points)


def differing_settings(points: list[Point]) -> dict[str, list[Any]]:
    """Each setting in which experiments differ, with each point's value, or None where it has none.

    A run from before a setting existed has the default of that setting.
    """
    defaults = _dotted(Config.model_construct().model_dump(mode="json", by_alias=True, exclude_none=True))
    experiments = [point for point in points if point.settings]
    differing = {}
    for key in dict.fromkeys(key for point in experiments for key in point.settings):
        values = {point: point.settings.get(key, defaults.get(key)) for point in experiments}
        if any(value != values[experiments[0]] for value in values.values()):
            differing[key] = [values.get(point) for point in points]
    return differing


def setting_text(value: object) -> str:
    """A setting's value as a config file would have it."""
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(map(setting_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
