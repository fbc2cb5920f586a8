"""Reading a few samples of a frame's planes, for `scene` and `noise`.

A new frame is seldom in the cache, so these kernels mostly wait for memory. Each asks for what it will
read next while it works on what it has. Nothing checks bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from streamer.enhancement.kernels.vectors import prefetch
from streamer.system.compiling import compiled

SAMPLES = 4  # along each side of a thumbnail pixel, so that a glance costs the same at any size
INDEX = np.uintp  # unsigned, or Numba would test each one for counting from the end

_INDICES = types.uintp[::1]


def _for_any_plane(*others: types.Type) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile once for each size of sample, where Numba would compile again for each layout it meets."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        kernel: Any = compiled(error_model="numpy", _nrt=False)(function)
        for sample in (types.uint8, types.uint16):
            kernel.compile((types.Array(sample, 2, "A", readonly=True), *others))
        kernel.disable_compile()
        return kernel

    return decorate


@_for_any_plane(_INDICES, _INDICES, types.float32, types.float32, types.float32[:, ::1])
def average_samples(
    codes: np.ndarray, rows: np.ndarray, columns: np.ndarray, zero: float, span: float, means: np.ndarray
) -> None:
    """Fill each of `means` from the codes where its SAMPLES of `rows` and of `columns` cross."""

    def lines(y: int) -> tuple[np.ndarray, ...]:
        top = SAMPLES * y  # naming each of its rows is a third quicker than a loop over them
        return codes[rows[top]], codes[rows[top + 1]], codes[rows[top + 2]], codes[rows[top + 3]]

    height, width = means.shape
    for y in range(height):
        (a, b, c, d), coming = lines(y), lines(min(y + 1, height - 1))
        for x in range(width):
            total = 0
            for across in range(SAMPLES):
                column = columns[INDEX(SAMPLES * x + across)]
                total += a[column] + b[column] + c[column] + d[column]
            means[y, x] = (np.float32(total) / np.float32(SAMPLES**2) - zero) / span
            for line in coming:
                prefetch(line, column)


@_for_any_plane(_INDICES, _INDICES, types.float32[:, :, ::1])
def copy_patches(codes: np.ndarray, tops: np.ndarray, lefts: np.ndarray, patches: np.ndarray) -> None:
    """Fill (rows, columns, patches) with the codes of a patch at each of `tops` and `lefts`."""
    height, width, count = patches.shape
    for y in range(height):
        for patch in range(count):
            top, left = tops[patch], lefts[patch]
            line = codes[top + INDEX(y)]
            prefetch(codes[top + INDEX(min(y + 1, height - 1))], left)
            for x in range(width):
                patches[y, x, patch] = line[left + INDEX(x)]
