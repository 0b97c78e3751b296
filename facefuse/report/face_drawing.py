"""How faces, their meshes and their images are drawn."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facefuse.arrays import Floats
from facefuse.faces.face import Face
from facefuse.faces.inspection import Inspection
from facefuse.faces.portraits import FACE_WINDOW
from facefuse.geometry.images import APPEARANCE_KINDS
from facefuse.geometry.mesh import Mesh
from facefuse.report.canvas import save, styled

_TITLES = {"mpci": "MPCI (1/mm)", "aei": "AEI (log mm)", "ri": "RI (mm)"}
_WIRE_PIXELS_PER_MM = 2.5


def images_of_a_face(images: Mapping[str, Floats]) -> Figure:
    """The images side by side, each with its colour scale."""
    figure = Figure((2.1 * max(len(images), 2), 3.1))
    width = 1 / max(len(images), 1)
    for index, (kind, image) in enumerate(images.items()):
        axes = _bare(figure, ((index + 0.04) * width, 0.2, 0.92 * width, 0.7), _TITLES.get(kind, kind))
        bar = figure.add_axes(((index + 0.15) * width, 0.13, 0.7 * width, 0.03))
        figure.colorbar(axes.imshow(image, cmap=_colours(kind)), bar, orientation="horizontal").ax.tick_params(
            labelsize=8
        )
    return figure


def at_each_ratio(faces: Sequence[Face], drawn: Sequence[Mapping[str, Floats]]) -> Figure:
    """A column a ratio: the wireframe, then each of its `drawn` images, on one colour scale a row."""
    kinds = list(drawn[0])
    width, height = 0.35 + 1.55 * max(len(faces), 2), 0.5 + 1.85 * (1 + len(kinds))
    figure = Figure((width, height))
    axes = _bare(figure, (0, 0, 1, 1))  # one for all the panels, in inches, since each takes long to make
    for row, name in enumerate(["mesh", *kinds]):
        middle = 1.0 + 1.85 * (len(kinds) - row)
        axes.text(0.18, middle, name, rotation=90, ha="center", va="center")
        style: dict[str, Any]
        if row == 0:
            images, style = [_wireframe(face.mesh) for face in faces], {"cmap": "gray", "vmin": 0, "vmax": 1}
        else:
            images = [each[name] for each in drawn if name in each]  # the smallest meshes may be out of view
            low, high = np.nanpercentile(images, [0.5, 99.5])
            style = {"cmap": _colours(name), "vmin": low, "vmax": high, "interpolation": "none"}
        for column, image in enumerate(images):
            half_height, half_width = np.array(image.shape) * min(0.9 / image.shape[0], 0.75 / image.shape[1])
            centre = 1.1 + 1.55 * column
            extent = centre - half_width, centre + half_width, middle - half_height, middle + half_height
            axes.imshow(image, extent=extent, **style)
    for column, face in enumerate(faces):
        title = f"{face.ratio:g} %\n{len(face.mesh.triangles):,} triangles"
        axes.text(1.1 + 1.55 * column, height - 0.42, title, ha="center", va="bottom", size=9)
    axes.set(xlim=(0, width), ylim=(0, height))
    return figure


def tile_label(name: str, note: str, letters: int) -> str:
    """Two lines of so many letters at most: the end of a scan's name, and the start of a note."""
    shortened = name if len(name) <= letters else "…" + name[1 - letters :]
    return f"{shortened}\n{note[:letters]}"


def contact_sheet(tiles: Sequence[tuple[str, Floats]], columns: int = 8) -> Figure:
    """Equal tiles, each with a label under it. One large image draws much faster than many small ones."""
    height, width = tiles[0][1].shape
    step_x, step_y = width + 12, height + 36
    rows = math.ceil(len(tiles) / columns)
    sheet = np.full((rows * step_y + 6, columns * step_x), np.nan)
    figure = Figure((1.0 * columns, columns * sheet.shape[0] / sheet.shape[1]))
    axes = _bare(figure, (0, 0, 1, 1))
    for index, (label, tile) in enumerate(tiles):
        top, left = index // columns * step_y + 2, index % columns * step_x + 6
        sheet[top : top + height, left : left + width] = tile[:, :width]
        axes.text(left + width / 2, top + height + 2, label, ha="center", va="top", size=6.5)
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=1.05, interpolation="none")
    return figure


def draw_inspections(found: Sequence[Inspection], path: Path) -> None:
    """A row a scan: as it lies with the nose marked, the face found, and its images."""
    found = [each for each in found if each.scan]
    columns = 2 + max(len(each.images or ()) for each in found)
    with styled():
        figure = Figure((2.2 * columns, 2.9 * len(found)))
        for row, (facts, scan, face, images) in enumerate(found):
            panels = {
                textwrap.shorten(Path(facts["path"]).name, 60)[-26:]: scan,
                "face found" if face else facts["status"]: face,
                **(images or {}),
            }
            for column, (title, panel) in enumerate(panels.items()):
                box = (
                    (column + 0.03) / columns,
                    (len(found) - row - 0.98) / len(found),
                    0.94 / columns,
                    0.86 / len(found),
                )
                axes = _bare(figure, box, _TITLES.get(title, title))
                if isinstance(panel, np.ndarray):
                    axes.imshow(panel, cmap=_colours(title))
                elif panel:
                    axes.imshow(panel.image, cmap="gray", vmin=0, vmax=1.05, extent=panel.window)
                elif facts["reason"]:
                    axes.text(0, 0.95, textwrap.fill(facts["reason"], 32), va="top", size=8)
                if column == 0 and facts["nose"]:
                    axes.plot(*facts["nose"][:2], "+", color="#D55E00", markersize=12, markeredgewidth=2)
        save(figure, path)


def _colours(kind: str) -> str:
    return "gray" if kind in APPEARANCE_KINDS else "cividis"


def _bare(figure: Figure, box: tuple[float, float, float, float], title: str = "") -> Axes:
    axes = figure.add_axes(box)
    axes.set_axis_off()
    axes.set_title(title, size=9, pad=3)
    return axes


def _wireframe(mesh: Mesh) -> Floats:
    """As pixels, from 0 for black to 1, since tens of thousands of lines would swell the PDF and take seconds."""
    left, right, bottom, top = FACE_WINDOW
    height, width = int((top - bottom) * _WIRE_PIXELS_PER_MM), int((right - left) * _WIRE_PIXELS_PER_MM)
    points = (mesh.vertices[:, 0] - left + 1j * (top - mesh.vertices[:, 1])) * _WIRE_PIXELS_PER_MM
    starts = points[mesh.triangles].ravel()
    edges = points[mesh.triangles[:, [1, 2, 0]]].ravel() - starts
    # A dot for about each pixel along each edge. The more of the edges' length falls in a pixel, the darker it is.
    dots = np.ceil(np.abs(edges)).clip(1, height + width).astype(int)
    steps = np.repeat(edges / dots, dots)
    places = np.repeat(starts, dots) + steps * (np.arange(len(steps)) - np.repeat(dots.cumsum() - dots, dots) + 0.5)
    inside = (places.real >= 0) & (places.real < width) & (places.imag >= 0) & (places.imag < height)
    pixels = places.imag[inside].astype(int) * width + places.real[inside].astype(int)
    return np.exp(-0.25 * np.bincount(pixels, np.abs(steps[inside]), height * width)).reshape(height, width)
