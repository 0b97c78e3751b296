"""What public databases and exporters call the picture that they keep beside a scan."""

import re
from pathlib import Path

_TEXTURED_FORMATS = ("obj", "ply", "wrl", "vrml", "bnt")
_EXTENSIONS = ("png", "jpg", "jpeg", "bmp", "ppm", "tif", "tiff", "tga")


def names_beside(scan: Path) -> list[str]:
    """The names that the scan's colour picture may have, likeliest first."""
    stem, _, kind = re.sub(r"(?i)\.gz$", "", scan.name).rpartition(".")
    if kind.lower() == "abs":
        return [f"{name}.{ending}" for name in _frgc_stems(scan, stem) for ending in ("ppm", "ppm.gz", "PPM")]
    if texas := re.fullmatch(r"(?i)(.*_)range", stem):
        stems = [f"{texas[1]}{word}" for word in ("Portrait", "portrait", "PORTRAIT")]
    else:
        stems = []
    if kind.lower() in _TEXTURED_FORMATS:  # as in Bosphorus, BU-3DFE and FaceScape
        stems = [stem]
    return [f"{name}.{ending}" for name in stems for each in _EXTENSIONS for ending in (each, each.upper())]


def _frgc_stems(scan: Path, stem: str) -> list[str]:
    """FRGC gives a picture the number after its scan's. Some copies give it the scan's own."""
    capture = re.fullmatch(r"(?i)(\d+d)(\d{1,9})", stem)
    if not capture:
        return [stem]

    def numbered(number: int) -> str:
        return f"{capture[1]}{number:0{len(capture[2]) if capture[2][0] == '0' else 1}d}"

    def exists(number: int, kind: str) -> bool:
        endings = kind, f"{kind}.gz", kind.upper(), f"{kind}.gz".upper()
        return any(scan.with_name(f"{numbered(number)}.{ending}").exists() for ending in endings)

    # Among scans with consecutive numbers a picture could be either one's, so the ends of the run must decide.
    own = first = last = int(capture[2])
    while exists(first - 1, "abs"):
        first -= 1
    while exists(last + 1, "abs"):
        last += 1
    has_own_number, has_next_number = exists(first, "ppm"), exists(last + 1, "ppm")
    if has_own_number == has_next_number:
        return []
    return [stem if has_own_number else numbered(own + 1)]
