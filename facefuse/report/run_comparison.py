"""Finished runs side by side: the tables, the curves and the page of `compare`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from facefuse.experiment.finished_runs import Run, differing_settings, setting_text
from facefuse.experiment.run_differences import Row, run_differences
from facefuse.io.tables import csv_bytes
from facefuse.report.canvas import draw_files
from facefuse.report.difference_cells import difference_cell
from facefuse.report.numbers import percent, rate_of, ratio_label
from facefuse.report.phrases import at_ratio
from facefuse.report.run_curves import curve_plots
from facefuse.report.table_files import Table
from facefuse.report.templates import fill_template


class RunComparison:
    """What the page and the terminal show: intact scans, at the largest ratio of all the runs, or else of each."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.points = runs, [point for run in runs for point in run.points]
        self.differences, self.notes = run_differences(runs)
        with_meshes = [set(filter(None, point.ratios)) for point in self.points if point.ratios != [None]]
        common = set.intersection(*with_meshes) if with_meshes else set()
        self._ratios = {
            point: next((ratio for ratio in point.ratios if ratio in common), point.ratios[0]) for point in self.points
        }
        self._has_one_ratio = bool(common) or not with_meshes
        self._at = at_ratio(max(common, default=None))
        self.synthetic = [run.name for run in runs if "synthetic" in run.results and run.results["synthetic"].any()]

    @cached_property
    def rows(self) -> list[Row]:
        """Method by method, with the runs' main ones first, and within a method run by run."""
        rows = [Row(point, ratio, method) for point, ratio in self._ratios.items() for method in point.at(ratio).index]
        order = list(dict.fromkeys([*(point.main_method for point in self.points), *(row.method for row in rows)]))
        return sorted(rows, key=lambda row: order.index(row.method))

    def settings_table(self) -> Table:
        """The settings in which the runs differ."""
        rows = [
            [key, *("" if value is None else setting_text(value) for value in values)]
            for key, values in differing_settings(self.points).items()
        ]
        caption = (
            "From each run's config.yaml, and empty where a run has no value."
            if rows
            else "The runs differ in no setting."
        )
        if fused := [point.name for point in self.points if not point.settings]:
            caption = f"Folders of fuse-scores keep no settings: {', '.join(fused)}."
        header = ["setting", *(point.name for point in self.points)]
        return Table("settings", "Settings that differ", caption, header, rows, text_columns=len(header))

    def rates_table(self) -> Table:
        """Each method's rates in each run."""
        header = ["method", "run", "rank-1", "EER", "FAR", "FRR", "minDCF", "probes"]
        cells = []
        for row in self.rows:
            rates, cost = row.rates, row.rates.get("min_dcf", np.nan)
            cells.append(
                [
                    row.method,
                    self._run_label(row),
                    percent(rates["accuracy"]),
                    percent(rates["eer"], 2),
                    rate_of(rates["far"], rates["impostor"]),
                    percent(rates["frr"]),
                    "" if np.isnan(cost) else f"{cost:.3f}",
                    f"{rates['probes']:,.0f}",
                ]
            )
        caption = (
            "Means over each run's repeats, with rates in per cent. FAR and FRR are at the threshold that the run set "
            "beforehand, and any minDCF is for its own costs. compare.csv has every ratio, condition and column."
        )
        filled = pd.DataFrame(cells, columns=header).loc[:, lambda frame: (frame != "").any()]
        return Table("rates", f"Rates{self._at}", caption, [*filled], filled.to_numpy().tolist(), text_columns=2)

    def differences_table(self) -> Table:
        """The paired differences at the ratios that are shown, and those of any run that has none there."""
        frame = self.differences.assign(ratio=self.differences["ratio"].astype(float).fillna(0))
        shown = frame["ratio"] == frame["run"].map({point.name: ratio or 0 for point, ratio in self._ratios.items()})
        largest = frame["ratio"] == frame.groupby("run")["ratio"].transform("max")
        frame = frame[shown | (largest & ~frame["run"].isin(frame["run"][shown]))]
        cells: dict[tuple[str, str], dict[str, str]] = {}
        for row in frame.to_dict("records"):
            run, reference = row["run"], row["reference"]
            if not self._has_one_ratio:
                run, reference = _with_ratio(run, row["ratio"]), _with_ratio(reference, row["reference_ratio"])
            method = row["method"]
            if row["reference_method"] != method:
                method += f"\nminus {row['reference_method']}"
            cell = difference_cell(row["metric"], row)
            cells.setdefault((method, f"{run}\nminus {reference}"), {})[row["metric"]] = cell
        rows = [[*names, each.get("accuracy", ""), each.get("eer", "")] for names, each in cells.items()]
        caption = (
            "In percentage points, with 95 % intervals from a bootstrap over subjects, widened for the number of rows "
            "(Bonferroni). A star marks one that excludes zero. A lead is positive in rank-1 and negative in EER."
        )
        header = ["method", "run", "rank-1", "EER"]
        data = self.differences.loc[frame.index]
        return Table("differences", f"Paired differences{self._at}", caption, header, rows, data, text_columns=2)

    def files(self) -> dict[str, bytes]:
        """Every file of the output folder by its name, with the page last."""
        results = pd.concat([run.results.assign(run=run.name) for run in self.runs])
        files = {
            "compare.csv": csv_bytes(results[["run", *results.columns.drop("run")]]),
            "comparisons.csv": csv_bytes(self.differences),
        }
        tables = self.settings_table(), self.differences_table(), self.rates_table()
        for table in (table for table in tables if table.rows):
            files |= {f"tables/{name}": data for name, data in table.files(bool(self.synthetic), {}).items()}
        pictures = []
        for plot in curve_plots(self._drawn(), self._run_label):
            png, pdf = draw_files(plot.draw, bool(self.synthetic), "")
            name = f"figures/{plot.name}"
            files |= {f"{name}.png": png, f"{name}.pdf": pdf, f"{name}.csv": csv_bytes(plot.data)}
            pictures.append((plot, png))
        page = fill_template(
            "compare.html", comparison=self, tables={table.name: table for table in tables}, pictures=pictures
        )
        return files | {"compare.html": page.encode(errors="replace")}

    def _drawn(self) -> list[Row]:
        """Each run's main method and then the same methods in the other runs."""
        mains = {point.main_method for point in self.points}
        rows = [row for row in self.rows if row.method in mains and row.score_files]
        return sorted(rows, key=lambda row: row.method != row.point.main_method)

    def _run_label(self, row: Row) -> str:
        return row.point.name if self._has_one_ratio else _with_ratio(row.point.name, row.ratio)


def _with_ratio(name: str, ratio: float | None) -> str:
    return f"{name} at {ratio_label(ratio)}" if ratio and not np.isnan(ratio) else name
