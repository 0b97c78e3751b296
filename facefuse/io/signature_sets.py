"""BEE signature sets: the XML lists that name the rows and the columns of a BEE matrix."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.cells import clean_text
from facefuse.io.packed import read_packed

# Where FRGC and OpenBR keep the signature sets, under some folder above the matrix.
_USUAL_FOLDERS = ("signature_sets/experiments", "signature_sets", "sigset", "sigsets")
_MOST_FOLDERS_UP = 4


class Signature(NamedTuple):
    """One row or column: a person, and the files of one capture, such as a range image and its photograph."""

    subject: str
    files: list[str]


def find_signature_set(matrix: Path, name: str) -> Path | None:
    """The set of this name that lies beside the matrix, or in a usual folder. The name's own folders are ignored."""
    # FRGC's matrices name the binary copy that its tools make of each set.
    file = re.sub(r"\.bxml(\.tmp)?$", ".xml", re.split(r"[/\\]", name)[-1])
    if not re.fullmatch(r"[\w .+()-]{1,120}\.xml(\.gz)?", file, re.IGNORECASE):
        return None
    above = matrix.absolute().parents[:_MOST_FOLDERS_UP]
    folders = [matrix.parent, *(parent / usual for parent in above for usual in _USUAL_FOLDERS)]
    return next((folder / file for folder in folders if (folder / file).is_file()), None)


def read_signature_set(path: Path, count: int) -> list[Signature]:
    """The `count` rows or columns that a set names: one for each signature, or as in OpenBR for each file."""
    signatures = _parse(path)
    if len(signatures) != count:
        by_file = [Signature(subject, [file]) for subject, files in signatures for file in files]
        if len(by_file) != count:
            raise FacefuseError(
                f"{path} has {len(signatures):,} signatures, but the matrix needs {count:,}. "
                "Use the signature set that the matrix was made from."
            )
        signatures = by_file
    if not all(subject and files and all(files) for subject, files in signatures):
        raise FacefuseError(f"{path} is damaged: each signature needs a name, and a presentation with a file-name.")
    return signatures


def _parse(path: Path) -> list[Signature]:
    signatures: list[Signature] = []

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("biometric-signature"):
            signatures.append(Signature(clean_text(attributes.get("name", "")), []))
        elif signatures and "file-name" in attributes:
            signatures[-1].files.append(clean_text(attributes["file-name"]))

    def refuse_entity(*_: object) -> None:
        raise FacefuseError("it declares XML entities, which are never expanded; remove its DOCTYPE")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    parser.EntityDeclHandler = refuse_entity
    data = read_packed(path)
    try:
        limits.check(path.stat().st_size, limits.UNPACKED_BYTES, "bytes")
        parser.Parse(path.read_bytes() if data is None else data, True)
    except (OSError, FacefuseError) as error:
        raise FacefuseError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise FacefuseError(f"{path} is damaged, cut short or not XML ({error}). Copy it again.") from error
    return signatures
