"""The look of every figure, and how it becomes a file."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox

from facefuse.errors import FacefuseError
from facefuse.io.atomic import write_atomic
from facefuse.io.journal import FIGURE_MARK
from facefuse.report.fonts import font_families
from facefuse.report.palette import Look
from facefuse.runtime.output import check_not_input

if TYPE_CHECKING:
    import pandas as pd

_DRAWN_BY_US = re.compile(rb"\A(?:\x89PNG|%PDF).*?" + FIGURE_MARK.encode(), re.DOTALL)
_FOOTNOTE_LETTERS_PER_INCH = 16
_STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,  # a subject's name is text, dollar signs and all
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.titlesize": 10,
    "axes.titley": 1.0,
    "grid.color": "#e4e4e4",
    "image.composite_image": False,  # or a PDF file would have all the panels resampled into one
    "image.interpolation_stage": "data",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
}


class Plot(NamedTuple):
    """A figure of the report: its file name, its words, and the function that draws it."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    data: "pd.DataFrame | None" = None  # the numbers that are drawn, for the CSV file
    wide: bool = False  # on the page, it has nothing beside it
    of_first_point: bool = True  # of a sweep, and not of all its points


class Line(NamedTuple):
    """One curve. With no label it stays out of the legend."""

    label: str
    look: Look
    x: Any
    y: Any
    dotted: bool = False


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save figures inside this, to give them our look without changing the user's own settings."""
    with matplotlib.rc_context(_STYLE | {"font.family": font_families()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        yield


def draw_files(draw: Callable[[], Figure], synthetic: bool, footnote: str) -> tuple[bytes, bytes]:
    """Draw a figure, and return it as PNG and as PDF."""
    with styled():
        figure = draw()
        extent = _add_footnote(figure, footnote) if footnote else None
        if synthetic:
            figure.text(0.995, 0.005, "synthetic faces", ha="right", va="bottom", size=7, color="#666666")
        return _encode(figure, "png", extent), _encode(figure, "pdf", extent)


def check_target(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name for a figure, unless it is free or holds an earlier figure of ours that is not an input."""
    if path.suffix.lower() not in (".png", ".pdf"):
        raise FacefuseError(f"{path} must end in .png or .pdf.")
    check_not_input([path], inputs, "Choose another name for the figure.")
    if path.exists() and not _DRAWN_BY_US.search(path.read_bytes()):
        raise FacefuseError(f"{path} exists, and facefuse did not draw it. Choose another name.")


def save(figure: Figure, path: Path) -> None:
    """Write the figure as PNG or PDF, by the path's extension."""
    write_atomic(path, _encode(figure, path.suffix.lower()[1:]))


def plot_lines(lines: Sequence[Line], x_label: str, y_label: str, markers: bool = True) -> tuple[Figure, Axes]:
    """One panel with a legend under it. Fixed margins spare the passes of a layout engine."""
    labelled = [line for line in lines if line.label]
    columns = 4 if max((len(line.label) for line in labelled), default=0) <= 11 else 2
    legend_inches = 0.12 + 0.21 * math.ceil(len(labelled) / columns)
    height = 3.7 + legend_inches
    figure = Figure((5.4, height))
    axes = figure.add_axes((0.135, (0.55 + legend_inches) / height, 0.83, 3.0 / height))
    handles: list[Any] = []
    for label, look, x, y, dotted in lines:
        every = None if markers else (0.02 * (len(handles) % 8), 0.22)
        style: dict[str, Any] = {
            "color": look.colour,
            "marker": look.marker,
            "linestyle": ":" if dotted else look.dashes,
            "markevery": every,
        }
        (handle,) = axes.plot(x, y, linewidth=1.5, markerfacecolor="white" if dotted else look.colour, **style)
        if label:
            handles.append(handle)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(True)
    figure.legend(
        handles,
        [line.label for line in labelled],
        loc="lower center",
        ncols=columns,
        columnspacing=1.2,
        bbox_to_anchor=(0.5, 0.015),
    )
    return figure, axes


def log_percent(axes: Axes, which: str, least: float) -> None:
    """A logarithmic axis of rates, from `least` to one, labelled in per cent."""
    axes.set(**{f"{which}scale": "log", f"{which}lim": (least, 1)})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}"))


def probit_percent(axes: Axes, which: str, least: float) -> None:
    """The normal-deviate axis of a DET plot."""
    from scipy.special import ndtr, ndtri

    getattr(axes, f"set_{which}scale")("function", functions=(lambda rate: ndtri(np.clip(rate, 1e-9, 1 - 1e-9)), ndtr))
    ticks = [tick for tick in (1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5) if tick >= least]
    getattr(axes, f"set_{which}ticks")(ticks, [f"{100 * tick:g}" for tick in ticks])
    axes.set(**{f"{which}lim": (min(least, 0.2), 0.6)})


def _add_footnote(figure: Figure, footnote: str) -> Bbox:
    """Write below the figure's edge, where no label can be covered. Returns the extent to save, in inches."""
    width, height = figure.get_size_inches()
    lines = textwrap.wrap(footnote, int(_FOOTNOTE_LETTERS_PER_INCH * width))
    strip = 0.06 + 0.125 * len(lines)
    figure.text(0.005, -0.02 / height, "\n".join(lines), ha="left", va="top", size=7, color="#666666")
    return Bbox.from_extents(0, -strip, width, height)


def _encode(figure: Figure, kind: str, extent: Bbox | None = None) -> bytes:
    buffer = io.BytesIO()
    options: dict[str, Any]
    if kind == "png":
        options = {"metadata": {"Software": FIGURE_MARK}, "pil_kwargs": {"compress_level": 4}}
    else:
        options = {"metadata": {"Creator": FIGURE_MARK, "CreationDate": None}}
    figure.savefig(buffer, format=kind, dpi=160, bbox_inches=extent, **options)
    return buffer.getvalue()
