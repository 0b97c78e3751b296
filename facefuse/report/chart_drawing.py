"""Figures of rates. Each takes plain data, so that a worker can draw it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from facefuse.arrays import Floats
from facefuse.report.canvas import Line, log_percent, plot_lines, probit_percent
from facefuse.report.palette import GENUINE, IMPOSTOR, Look


def by_category(lines: Sequence[Line], ticks: Sequence[str], x_label: str, y_label: str) -> Figure:
    figure, axes = plot_lines(lines, x_label, y_label)
    axes.set_xticks(range(len(ticks)), ticks, rotation=20 * (sum(map(len, ticks)) > 50))
    return figure


def by_number(lines: Sequence[Line], x_label: str, y_label: str) -> Figure:
    figure, axes = plot_lines(lines, x_label, y_label)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure


def error_curves(lines: Sequence[Line], least: tuple[float, float], scale: str, labels: tuple[str, str]) -> Figure:
    """Each axis stops at the smallest rate that one repeat can resolve. `scale` is `log` or `det`."""
    figure, axes = plot_lines(lines, *labels, markers=False)
    for which, rate in zip("xy", least, strict=True):
        (log_percent if scale == "log" else probit_percent)(axes, which, rate)
    axes.plot([1e-7, 1], [1e-7, 1], color="#bbbbbb", linewidth=0.8, zorder=1)
    return figure


def detection_curves(lines: Sequence[Line], least: float) -> Figure:
    figure, axes = plot_lines(lines, "strangers named, %", "enrolled people named rightly, %", markers=False)
    log_percent(axes, "x", min(least, 0.1))
    return figure


def intervals(names: Sequence[str], looks: Sequence[Look], panels: Mapping[str, Floats]) -> Figure:
    """A row a method. Each panel is (methods, 3): a value and its interval."""
    height = 0.85 + (0.4 if len(names) < 12 else 0.24) * len(names)
    margin = min(0.25 + 0.08 * max(map(len, names)), 2.4) / 5.4
    figure = Figure((5.4, height))
    grid = {"left": margin, "right": 0.97, "bottom": 0.6 / height, "top": 1 - 0.1 / height, "wspace": 0.12}
    for column, (axes, (label, values)) in enumerate(
        zip(figure.subplots(1, 2, gridspec_kw=grid), panels.items(), strict=True)
    ):
        axes.hlines(range(len(names)), values[:, 1], values[:, 2], [look.colour for look in looks], linewidth=1.5)
        for row, look in enumerate(looks):
            axes.plot(values[row, 0], row, marker=look.marker, color=look.colour, markersize=5.5)
        axes.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
        axes.set_yticks(*(([], []) if column else (range(len(names)), names)))
        axes.grid(True, axis="x")
    return figure


def histograms(panels: Mapping[str, tuple[Any, ...]]) -> Figure:
    """Each panel is the bins' edges, the genuine and the impostor counts, and the threshold."""
    figure = Figure((5.4, 4.3))
    grid = {"left": 0.135, "right": 0.965, "bottom": 0.12, "top": 0.93, "hspace": 0.45}
    for axes, (name, panel) in zip(
        figure.subplots(len(panels), squeeze=False, gridspec_kw=grid)[:, 0], panels.items(), strict=True
    ):
        draw_histogram(axes, *panel)
        axes.set_title(name, loc="left")
    axes.set_xlabel("score")
    return figure


def draw_histogram(axes: Axes, edges: Floats, genuine: Floats, impostor: Floats, threshold: float) -> None:
    for counts, colour, label in (impostor, IMPOSTOR, "impostor"), (genuine, GENUINE, "genuine"):
        axes.stairs(
            100 * counts / max(counts.sum(), 1),
            edges,
            fill=True,
            color=colour,
            alpha=0.65,
            label=f"{label} ({counts.sum():,.0f})",
        )
    if np.isfinite(threshold):
        axes.axvline(threshold, color="black", linewidth=1, linestyle="--", label="threshold")
    axes.set(ylabel="share, %", ylim=(0, 1.35 * axes.get_ylim()[1]))
    axes.legend(
        fontsize=8,
        ncols=3,
        loc="upper center",
        frameon=True,
        edgecolor="none",
        framealpha=1,
        borderaxespad=0,
        columnspacing=1,
        handlelength=1.4,
    )


def tree(levels: pd.DataFrame, looks: Mapping[str, Look]) -> Figure:
    """A row a level, from `Tree.levels`: the winner's sets and weights, and its MCC."""
    height = 1.15 + 0.185 * len(levels)
    figure = Figure((5.4, height))
    grid: Any = {
        "left": 0.24,
        "right": 0.97,
        "bottom": 0.65 / height,
        "top": 1 - 0.45 / height,
        "wspace": 0.08,
        "width_ratios": (3, 2),
    }
    nodes, scores = figure.subplots(1, 2, gridspec_kw=grid)
    rows, kept = np.arange(len(levels)), levels["kept"].to_numpy()
    weights = levels[[f"weight_{name}" for name in looks]].to_numpy()
    shares = weights / weights.sum(axis=1, keepdims=True)
    for index, look in enumerate(looks.values()):
        left, used = shares[:, :index].sum(axis=1), shares[:, index] > 0
        gap = 0.012 * (levels["kind"] == "serial").to_numpy()
        nodes.hlines(
            rows[used],
            (left + gap)[used],
            (left + shares[:, index] - gap)[used],
            [(look.colour, 1 if each else 0.3) for each in kept[used]],
            linewidth=10.5,
        )
        for row in rows[(levels["kind"] == "parallel") & (shares[:, index] > 0.13)]:
            nodes.text(
                left[row] + shares[row, index] / 2,
                row,
                f"{shares[row, index]:.2f}",
                ha="center",
                va="center",
                size=7,
                color="white" if kept[row] else "black",
            )
    for row, level in enumerate(levels.itertuples()):
        nodes.text(
            -0.02,
            row,
            f"{level.kind}  {level.level:2d}",
            ha="right",
            va="center",
            size=8,
            color="black" if level.kept else "#777777",
        )
    scores.hlines(rows, 0, levels["mcc"], ["#444444" if each else "#cccccc" for each in kept], linewidth=8)
    for axes, label in (nodes, "share of each set"), (scores, "MCC"):
        axes.set(ylim=(len(levels) - 0.4, -0.6), yticks=[], xlabel=label, xlim=(0, 1 if axes is nodes else None))
    nodes.set_xticks([0, 0.5])
    handles = [Patch(color=look.colour) for look in looks.values()] + [Patch(color="#cccccc")]
    figure.legend(
        handles,
        [*looks, "pale: dropped"],
        loc="upper center",
        ncols=min(len(handles), 6),
        columnspacing=1,
        handlelength=1.2,
    )
    return figure
