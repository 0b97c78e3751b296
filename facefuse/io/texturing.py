"""Lay a mesh's textures on it, as one picture that is no finer than a face needs."""

import math
from collections.abc import Sequence

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.io import limits
from facefuse.io.appearance import Appearance
from facefuse.io.paint import PaintedMesh, Texture, is_uniform
from facefuse.io.photographs import Photograph

_ENOUGH_MM = 0.5  # of a pixel on the face
# The units may be a wrong guess, so no texture is reduced below this side for their sake.
_LEAST_SIDE = 1024
# For the triangles that have no texture. They stay, since they may hide others.
_UNKNOWN = np.full((1, 1, 1), np.nan, np.float32)


def textured(painted: PaintedMesh, textures: Sequence[Texture | None], mm_per_unit: float) -> Appearance | None:
    """The mesh under the texture of each of its materials. None if they show nothing."""
    assert painted.uv is not None
    mesh, uv = painted.mesh, painted.uv.astype(np.float32)
    materials = np.zeros(len(uv), int) if painted.material_numbers is None else painted.material_numbers
    has_uv = np.isfinite(uv.reshape(-1, 6) @ np.ones(6, np.float32))
    # Number the pictures in use from 1, and give each triangle its number.
    used = {n: texture for n in np.flatnonzero(np.bincount(materials[has_uv])).tolist() if (texture := textures[n])}
    files = list(dict.fromkeys(texture.file for texture in used.values()))
    limits.check(len(files), limits.TEXTURES, "textures")
    numbers, moves = np.zeros(len(textures), int), np.zeros((len(textures), 2, 2), np.float32)
    for n, texture in used.items():
        numbers[n], moves[n] = files.index(texture.file) + 1, (texture.scale, texture.offset)
    tile = numbers[materials] * has_uv
    uv = np.nan_to_num(uv * moves[materials, :1] + moves[materials, 1:], posinf=0, neginf=0)
    # A texture repeats, so each triangle moves to the copy that holds its centre.
    centres = (uv[:, :1] + uv[:, 1:2] + uv[:, 2:]) / 3
    uv -= np.where(np.abs(centres - 0.5) > 0.501, np.floor(centres), 0)

    photographs = [Photograph(file) for file in files]
    if not photographs:
        return None
    atlas_pixels = max(each.columns for each in photographs) * sum(each.rows for each in photographs)
    least = math.ceil(math.sqrt(atlas_pixels / limits.PICTURE_PIXELS))
    pictures = [_UNKNOWN]
    for number, photograph in enumerate(photographs, 1):
        chosen = np.flatnonzero(tile == number)
        sample = chosen[:: len(chosen) // 1000 + 1]
        reduction = _reduction(photograph, mm_per_unit * mesh.vertices[mesh.triangles[sample]], uv[sample])
        pictures.append(photograph.pixels(max(reduction, least)))
    if all(map(is_uniform, pictures)):
        return None
    if tile.all():
        pictures, tile = pictures[1:], tile - 1
    return Appearance(*_split_at_seams(mesh, _places_in_atlas(uv, tile, pictures)), _atlas(pictures))


def _reduction(photograph: Photograph, corners_mm: Floats, uv: Floats) -> int:
    """A power of two, since JPEG can be decoded at such a reduction."""
    lengths_mm = np.linalg.norm(np.diff(corners_mm, axis=1), axis=2).sum()
    lengths_in_pixels = np.linalg.norm(np.diff(uv, axis=1) * [photograph.columns, photograph.rows], axis=2).sum()
    reduction, side = 1, max(photograph.columns, photograph.rows)
    while 2 * reduction * lengths_mm <= _ENOUGH_MM * lengths_in_pixels and side >= 2 * reduction * _LEAST_SIDE:
        reduction *= 2
    return reduction


def _atlas(pictures: list[Floats]) -> Floats:
    """The pictures one below another."""
    if len(pictures) == 1:
        return pictures[0]
    rows, columns, channels = np.transpose([picture.shape for picture in pictures])
    atlas = np.full((rows.sum(), columns.max(), channels.max()), np.nan, np.float32)
    for picture, bottom in zip(pictures, np.cumsum(rows), strict=True):
        atlas[bottom - len(picture) : bottom, : picture.shape[1]] = picture
    return atlas


def _places_in_atlas(uv: Floats, tile: Ints, pictures: list[Floats]) -> Floats:
    """(triangles, 3, 2): each corner's column and row, within its own picture."""
    rows, columns, _ = np.array([picture.shape for picture in pictures], np.float32).T
    top, rows, columns = (np.cumsum(rows) - rows)[tile, None], rows[tile, None], columns[tile, None]
    column = (uv[..., 0] * columns - 0.5).clip(0, columns - 1)
    row = ((1 - uv[..., 1]) * rows - 0.5).clip(0, rows - 1)
    return np.stack([column, top + row], axis=2)


def _split_at_seams(mesh: Mesh, places: Floats) -> tuple[Mesh, Floats]:
    """The mesh with a vertex for each place that a vertex has in the picture, and those places."""
    corners, places = mesh.triangles.ravel(), places.reshape(-1, 2)
    numbers = number_rows(np.column_stack([corners, places.view(np.int32)]))
    chosen = np.empty(numbers.max() + 1, np.int64)
    chosen[numbers] = np.arange(len(numbers))
    return Mesh(mesh.vertices[corners[chosen]], numbers.reshape(-1, 3)), places[chosen]
