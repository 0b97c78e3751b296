"""What a file is, where its extension does not say. Only its start is read, and a fault is left for the reader."""

import gzip
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO, cast

from facefuse.io.npy import ArrayHeader, read_array_header
from facefuse.io.scans import DEPTH_FORMATS, MESH_FORMATS, format_of
from facefuse.io.xyz import lists_points

# Notes, manifests and landmarks have these extensions too.
TEXT_FORMATS = ("txt", "csv")
# The densest usual set of landmarks has 478 points.
_LEAST_POINTS = 500
_UNREADABLE = (OSError, EOFError, ValueError, TypeError, SyntaxError, TokenError, zlib.error)


def is_scan(path: Path) -> bool:
    """Whether a file that the user names is one scan, and not a manifest."""
    kind = format_of(path.name)
    return _lists_points(path, least=1) if kind in TEXT_FORMATS else kind in MESH_FORMATS | DEPTH_FORMATS


def is_depth_map(path: Path) -> bool:
    """Whether a scan needs a camera. A NumPy array may hold points instead."""
    if format_of(path.name) != "npy":
        return format_of(path.name) in DEPTH_FORMATS
    header = _array_header(path)
    return header is not None and header.is_depth_map


def is_text_cloud(path: Path) -> bool:
    """Whether a text file lists the points of a surface, and is not notes or a few landmarks."""
    return _lists_points(path, _LEAST_POINTS)


def is_landmark_array(path: Path) -> bool:
    """Whether a file is a NumPy array of too few points to be a surface."""
    header = _array_header(path) if format_of(path.name) == "npy" else None
    return header is not None and header.is_point_list and max(header.shape) < _LEAST_POINTS


def _open(path: Path) -> BinaryIO:
    if not path.is_file():  # a pipe would never answer
        raise FileNotFoundError(path)
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _lists_points(path: Path, least: int) -> bool:
    try:
        with _open(path) as file:
            return lists_points(file, least)
    except _UNREADABLE:
        return False


def _array_header(path: Path) -> ArrayHeader | None:
    try:
        with _open(path) as file:
            return read_array_header(file)
    except _UNREADABLE:
        return None
