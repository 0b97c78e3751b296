"""Figures of rates. Each takes plain data, so that a worker can draw it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from facefuse.arrays import Floats
from facefuse.report.canvas import Line, log_percent, plot_lines, probit_percent
from facefuse.report.palette import GENUINE, IMPOSTOR, Look

_MOST_COLOURS = 6


class Histogram(NamedTuple):
    """One method's scores, counted in bins, and its threshold."""

    edges: Floats
    genuine: Floats
    impostor: Floats
    threshold: float


def by_category(lines: Sequence[Line], ticks: Sequence[str], x_label: str, y_label: str) -> Figure:
    """Lines over named positions, such as the ratios or the values of a swept key."""
    figure, axes = plot_lines(lines, x_label, y_label)
    crowded = sum(map(len, ticks)) > 50
    axes.set_xticks(range(len(ticks)), ticks, rotation=20 if crowded else 0)
    return figure


def by_number(lines: Sequence[Line], x_label: str, y_label: str) -> Figure:
    """Lines over whole numbers, such as ranks."""
    figure, axes = plot_lines(lines, x_label, y_label)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure


def error_curves(lines: Sequence[Line], least: tuple[float, float], scale: str, labels: tuple[str, str]) -> Figure:
    """Error rate against error rate, on `log` or `det` axes that stop at the `least` rates a repeat can resolve."""
    figure, axes = plot_lines(lines, *labels, markers=False)
    for which, rate in zip("xy", least, strict=True):
        (log_percent if scale == "log" else probit_percent)(axes, which, rate)
    axes.plot([1e-7, 1], [1e-7, 1], color="#bbbbbb", linewidth=0.8, zorder=1)
    return figure


def detection_curves(lines: Sequence[Line], least: float) -> Figure:
    """The open-set ROC: the detection and identification rate against the FPIR, from an FPIR of `least` up."""
    figure, axes = plot_lines(
        lines, "non-mated probes accepted (FPIR), %", "mated probes identified (DIR), %", markers=False
    )
    log_percent(axes, "x", min(least, 0.1))
    return figure


def discard_curves(lines: Sequence[Line], most: float) -> Figure:
    """The FNMR against the per cent of comparisons that is discarded, up to `most`."""
    highest = max(np.max(line.y[line.x <= most]) for line in lines)
    # The last step holds until everything is discarded.
    lines = [line._replace(x=np.r_[line.x, 100], y=np.r_[line.y, line.y[-1]]) for line in lines]
    figure, axes = plot_lines(lines, "genuine comparisons discarded, %", "FNMR, %", markers=False)
    for line in axes.lines:
        line.set_drawstyle("steps-post")
    axes.set(xlim=(0, most), ylim=(-0.02 * (highest or 1), 1.05 * (highest or 1)))
    return figure


def intervals(names: Sequence[str], looks: Sequence[Look], panels: Mapping[str, Floats]) -> Figure:
    """Rates with their intervals, in a row for each method. Each panel is (methods, 3): value, low and high."""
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
        if column == 0:
            axes.set_yticks(range(len(names)), names)
        else:
            axes.set_yticks([])
        axes.grid(True, axis="x")
    return figure


def histograms(panels: Mapping[str, Histogram]) -> Figure:
    """The genuine and impostor scores of some methods, one above the other."""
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
    """Draw the genuine and the impostor counts, each as shares of its own total, and mark the threshold."""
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
    """A row for each of `Tree.levels`: the share of each feature set in the winning node, and the node's MCC."""
    many_sets = len(looks) > _MOST_COLOURS
    width = max(5.4, 2.8 + 0.125 * len(looks)) if many_sets else 5.4
    bottom = 0.65 + 0.06 * max(map(len, looks)) if many_sets else 0.65
    height = bottom + 0.5 + 0.185 * len(levels)
    figure = Figure((width, height))
    grid: Any = {
        "left": 1.3 / width,
        "right": 0.97,
        "bottom": bottom / height,
        "top": 1 - 0.45 / height,
        "wspace": 0.08,
        "width_ratios": (width - 2.4, 1) if many_sets else (3, 2),
    }
    nodes, scores = figure.subplots(1, 2, gridspec_kw=grid)
    rows, kept = np.arange(len(levels)), levels["kept"].to_numpy()
    weights = levels[[f"weight_{name}" for name in looks]].to_numpy()
    shares = weights / weights.sum(axis=1, keepdims=True)
    if many_sets:
        _draw_share_grid(nodes, shares, list(looks))
    else:
        _draw_share_bars(nodes, shares, levels, looks)
    # As plain text, which is drawn in a fraction of the time that ticks take.
    nodes.set_yticks([])
    beside: Any = {"transform": nodes.get_yaxis_transform(), "ha": "right", "va": "center_baseline", "size": 8}
    for row, level in enumerate(levels.itertuples()):
        nodes.text(-0.02, row, f"{level.kind}  {level.level:2d}", color="black" if level.kept else "#777777", **beside)
    scores.hlines(rows, 0, levels["mcc"], ["#444444" if is_kept else "#cccccc" for is_kept in kept], linewidth=8)
    scores.set(yticks=[], xlabel="MCC", xlim=(0, None))
    for axes in nodes, scores:
        axes.set_ylim(len(levels) - 0.4, -0.6)
    if many_sets:
        legend = {"darker: a larger share of the level": "#2171b5"}
    else:
        legend = {name: look.colour for name, look in looks.items()}
    legend["pale: dropped"] = "#cccccc"
    handles = [Patch(color=colour) for colour in legend.values()]
    figure.legend(handles, [*legend], loc="upper center", ncols=min(len(legend), 6), columnspacing=1, handlelength=1.2)
    return figure


def _draw_share_bars(axes: Axes, shares: Floats, levels: pd.DataFrame, looks: Mapping[str, Look]) -> None:
    """Each level as a bar that is divided among the feature sets. The parts of a serial node stand apart."""
    rows, kept = np.arange(len(levels)), levels["kept"].to_numpy()
    gap = np.where(levels["kind"] == "serial", 0.012, 0)
    for index, look in enumerate(looks.values()):
        left, share = shares[:, :index].sum(axis=1), shares[:, index]
        used = share > 0
        colours = [(look.colour, 1 if is_kept else 0.3) for is_kept in kept[used]]
        axes.hlines(rows[used], (left + gap)[used], (left + share - gap)[used], colours, linewidth=10.5)
        for row in rows[(levels["kind"] == "parallel") & (share > 0.13)]:
            middle, colour = left[row] + share[row] / 2, "white" if kept[row] else "black"
            axes.text(middle, row, f"{share[row]:.2f}", ha="center", va="center", size=7, color=colour)
    axes.set(xlabel="share of each feature set", xlim=(0, 1), xticks=[0, 0.5])


def _draw_share_grid(axes: Axes, shares: Floats, names: Sequence[str]) -> None:
    """A column for each feature set, where there are too many to tell apart by colour."""
    relative = shares / shares.max(axis=1, keepdims=True)
    axes.imshow(relative, cmap="Blues", vmin=0, vmax=1.3, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(names)), names, rotation=90, size=8)
    axes.set_xlabel("feature set")
