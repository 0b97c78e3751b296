"""A file that is gzipped, or alone in a `.tar.gz`. It is unpacked in memory, under a limit."""

import gzip
import io
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from facefuse.errors import FacefuseError, some
from facefuse.io import limits

_GZIP_MARK = b"\x1f\x8b"


def read_packed(path: Path) -> bytes | None:
    """The contents of a packed file, or None if the file is not packed."""
    try:
        with path.open("rb") as file:
            if file.read(2) != _GZIP_MARK:
                return None
            file.seek(0)
            data = gunzip(file)
        is_tar = data[257:262] == b"ustar" and b"\0" in data[:257]
        return _only_member(data) if is_tar else data
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError) as error:
        raise FacefuseError(f"{path} is damaged or cut short ({error}). Copy or pack it again.") from error
    except (OSError, FacefuseError) as error:
        raise FacefuseError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def gunzip(file: BinaryIO) -> bytes:
    """The contents of an open gzip file."""
    data = gzip.GzipFile(fileobj=file).read(limits.UNPACKED_BYTES + 1)
    limits.check(len(data), limits.UNPACKED_BYTES, "bytes, when unpacked,")
    return data


def _only_member(data: bytes) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        # macOS packs a hidden companion beside each file.
        files = [each for each in archive if each.isfile() and not PurePosixPath(each.name).name.startswith(".")]
    if len(files) != 1:
        names = some([each.name for each in files]) or "none"
        raise FacefuseError(f"it must hold one file, but holds {names}. Unpack it, and name the one to read")
    return data[files[0].offset_data : files[0].offset_data + files[0].size]
