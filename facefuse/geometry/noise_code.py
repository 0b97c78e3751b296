"""A short code for the noise on a scanned surface, by which copies of one scan can be found among many.

Each capture has noise of its own, and a copy keeps it. The code is taken from the magnitude of the noise's spectrum,
which hardly changes when the surface is registered a few millimetres differently.
"""

from functools import cache

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.grid import Grid
from facefuse.geometry.mesh import Mesh
from facefuse.kernel import inline, kernel

_BITS = 768
_WORDS = _BITS // 64
_GRID = Grid(1.15, (52.0, 52.0))
_SPECTRUM_SIZE = 96
_WINDOW_MM = 24.0
_LONGEST_WAVE_MM = 16.0  # longer waves are the shape of the face
_LEAST_PIXELS = 400


def noise_code(mesh: Mesh) -> str:
    """The code, in hexadecimal, of the middle of a frontal face; empty if too little of the surface lies there."""
    (depth,) = _GRID.rasterize(mesh, mesh.vertices[:, 2:])
    seen = ~np.isnan(depth)
    inside = _GRID.smooth(seen, 1.7) > 0.97
    if inside.sum() < _LEAST_PIXELS:
        return ""
    # The mean of the four neighbours is taken away first, so that holes leave no steps behind.
    noise = np.zeros(depth.shape, np.float32)
    noise[1:-1, 1:-1] = 4 * depth[1:-1, 1:-1] - depth[:-2, 1:-1] - depth[2:, 1:-1] - depth[1:-1, :-2] - depth[1:-1, 2:]
    noise[np.isnan(noise)] = 0
    noise = _GRID.smooth(noise, 1.2)
    noise -= _GRID.smooth(noise, 2.0)
    # Evened out, the smooth cheeks count as much as the nostrils, whose detail is in every scan of the person.
    noise *= inside * _window() / (_GRID.smooth(np.abs(noise), 3.0) + 1e-6)
    spectrum = np.abs(np.fft.rfft2(noise, (_SPECTRUM_SIZE, _SPECTRUM_SIZE)))
    down, across = _waves()
    stands_out = 2.2 * spectrum[down, across] > spectrum[down - 3, across] + spectrum[down + 3, across]
    return np.packbits(stands_out).tobytes().hex()


def similarities(code: str, others: Ints) -> Floats:
    """To each code of `as_words`, the share of equal bits less that of unequal ones: near 0 if unrelated."""
    return _similarity(np.bitwise_count(others ^ as_words([code])).sum(axis=1, dtype=np.int64))


def nearest_codes(codes: list[str]) -> tuple[Ints, Floats]:
    """For each code, the position of the most similar other one, and their similarity."""
    nearest, unequal_bits = np.zeros(len(codes), np.int64), np.full(len(codes), _BITS, np.int64)
    _find_nearest(as_words(codes), nearest, unequal_bits)
    return nearest, _similarity(unequal_bits)


def as_words(codes: list[str]) -> Ints:
    """(codes, words): the bits of each code."""
    return np.frombuffer(bytearray.fromhex("".join(codes)), np.uint64).reshape(-1, _WORDS)


def _similarity(unequal_bits: Ints) -> Floats:
    return 1 - 2 * unequal_bits / _BITS


@cache
def _window() -> Floats:
    x, y = _GRID.xy
    return np.exp(-0.5 * (x**2 + (y - y.mean()) ** 2) / _WINDOW_MM**2).astype(np.float32)


@cache
def _waves() -> tuple[Ints, Ints]:
    """The row and column in the spectrum of the wave behind each bit: the longest that are not the face's shape."""
    half = _SPECTRUM_SIZE // 2
    down, across = np.mgrid[-half:half, 1:half].reshape(2, -1)
    squares = down**2 + across**2
    order = np.argsort(squares, kind="stable")
    chosen = order[squares[order] > (_SPECTRUM_SIZE * _GRID.pixel_mm / _LONGEST_WAVE_MM) ** 2][:_BITS]
    return down[chosen], across[chosen]


@kernel
def _find_nearest(words: Ints, nearest: Ints, fewest: Ints) -> None:
    assert words.shape[1] == _WORDS
    for i in range(len(words)):
        for j in range(i):
            unequal = 0
            for k in range(_WORDS):
                unequal += _count_bits(words[i, k] ^ words[j, k])
            if unequal < fewest[i]:
                nearest[i], fewest[i] = j, unequal
            if unequal < fewest[j]:
                nearest[j], fewest[j] = i, unequal


@inline
def _count_bits(word: np.uint64) -> np.int64:
    """LLVM knows this sequence, and makes one instruction of it."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))
