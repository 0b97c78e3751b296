"""How the hot loops are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

# Fast arithmetic, but without the promise that no value is NaN or infinite, which marks missing data here.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"}}
# A loop of a multiple of this many steps works on whole vectors, with no slow remainder.
LANES = 16


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with Numba, once per install.

    Numba's cache does not notice edits to another file, so a kernel calls only kernels of its own module and the fixed
    arithmetic of `geometry.vectors`. Where it matters, a kernel indexes with unsigned integers, which spares a check
    for negative indices, and asserts the width of its arrays, which makes their strides constants.
    """
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which LLVM must inline: a real call would pass and count references to each array."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def is_cached(function: Any) -> bool:
    """Whether this kernel is ready, in this process or in Numba's cache on disk."""
    return bool(function.signatures) or any(Path(function.stats.cache_path).glob(f"*.{function.__name__}-*.nbi"))


# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each temporary array of a scan
# is mapped and paged in anew, which costs as much as the kernels that fill it.
np.empty(31 << 20, np.uint8)
