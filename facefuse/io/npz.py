"""NumPy archives, never with pickle."""

import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_npz(path: Path, is_wanted: Callable[[str], bool] = lambda _: True) -> dict[str, np.ndarray]:
    """The arrays of an archive, or those that are wanted, by name."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check(sum(member.file_size for member in archive.infolist()), limits.TABLE_BYTES, "bytes")
            return {
                name.removesuffix(".npy"): _read_member(archive, name)
                for name in archive.namelist()
                if is_wanted(name.removesuffix(".npy"))
            }
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FacefuseError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:  # zipfile, zlib and NumPy each raise their own
        raise FacefuseError(f"{path} is damaged, or is not an archive of plain arrays ({error}).") from error


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # zipfile checks the CRC at the end
    return array


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    """The contents of an uncompressed archive of these arrays."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def npz_parts(arrays: Mapping[str, np.ndarray]) -> list[bytes | memoryview]:
    """The same contents in parts that share the arrays' memory, for arrays too large to copy."""
    parts: list[bytes | memoryview] = []

    def write(part: bytes | memoryview) -> int:
        parts.append(part)
        return len(part)

    file: Any = SimpleNamespace(write=write, flush=lambda: None)
    with zipfile.ZipFile(file, "w") as archive:
        for name, given in arrays.items():
            array = np.ascontiguousarray(given)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(array))
                member.write(array.reshape(-1).view(np.uint8).data)
    return parts
