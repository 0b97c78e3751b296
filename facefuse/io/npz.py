"""NumPy archives, never with pickle."""

import io
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_npz(path: Path, only: Collection[str] | None = None) -> dict[str, np.ndarray]:
    """The arrays of an archive, or `only` some, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check(sum(member.file_size for member in archive.infolist()), limits.TABLE_BYTES, "bytes")
            # Reading a member whole makes zipfile check its CRC.
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if only is None or name.removesuffix(".npy") in only
            }
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FacefuseError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # zipfile, zlib and NumPy each raise their own
        raise FacefuseError(f"{path} is damaged, or is not an archive of plain arrays ({error}).") from error


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    """The contents of an uncompressed archive of these arrays."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
