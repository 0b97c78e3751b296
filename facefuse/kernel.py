"""How the hot loops are compiled, and kept from one run to the next."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from facefuse.versions import source_files, source_hash

# Fast arithmetic, but without the promise that no value is NaN or infinite, which marks missing data here.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
# No C code calls a kernel, and a wrapper for that would add a tenth to the compiling.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
# A loop of a multiple of this many steps works on whole vectors, with no slow remainder.
LANES = 16


def kernel(function: Callable[..., Any]) -> Any:
    """Compile with Numba, and again only when the function's module, or one of ours that it imports, has changed.

    Where it matters, a kernel indexes with unsigned integers, which spares a check for negative indices, and asserts
    the width of its arrays, which makes their strides constants. It is given the arrays that it fills: making one
    inside takes longer to compile than a short loop does.
    """
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no folder that it can write to, so each process compiles for itself
        compiled._cache = _KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which LLVM must inline. It cannot make or return an array, and so counts no references."""
    # A plain `njit` would compile it anew for each constant that it is called with.
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def is_cached(function: Any) -> bool:
    """Whether this kernel is ready, in this process or in Numba's cache on disk."""
    on_disk = isinstance(function._cache, _KernelCache) and function._cache._cache_file._load_index()
    return bool(function.signatures or on_disk)


class _KernelCache(FunctionCache):
    """Numba's own cache looks at one file, and misses a change to a helper, a constant or an option in another."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = source_hash(source_files(Path(function.__code__.co_filename), "kernel"))
        options = [repr(getattr(numba.config, name)) for name in ("BOUNDSCHECK", "OPT")]
        stamp = source, np.__version__, options
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import its whole compiler, and SciPy. Machine code that is ready needs only the runtime.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile again
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Files that are damaged count as absent. Numba would raise an error, or run the damaged machine code."""

    def save(self, key: Any, data: Any) -> None:
        # Numba writes the index first. After a kill or a race, it can point to code of another version or signature.
        packed = self._dump((self._source_stamp, key, data))
        super().save(key, (zlib.crc32(packed), packed))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle raises every kind
            checksum, packed = super().load(key)
            if zlib.crc32(packed) == checksum:
                stamp, saved_key, data = pickle.loads(packed)
                if (stamp, saved_key) == (self._source_stamp, key):
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return {key: name for key, name in super()._load_index().items() if Path(self._data_path(name)).is_file()}
        return {}


# Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise each temporary array of a scan
# is mapped and paged in anew, which costs as much as the kernels that fill it.
np.empty(31 << 20, np.uint8)
