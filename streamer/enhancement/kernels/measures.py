"""Sums over thumbnails and patches, for which NumPy would spend longer on its calls than on the work.

Arrays are float32 and contiguous. Patches hold codes as (rows, columns, patches), with a multiple of
LANES patches, so that each lane of a vector works on a patch of its own.
"""

import numpy as np

from streamer.enhancement.kernels.vectors import LANES, load, spread, store
from streamer.system.compiling import compiled

# Sums may go in any order, so that they vectorise. Without Numba's runtime, a slice costs no reference count.
_kernel = compiled(error_model="numpy", fastmath={"reassoc", "nsz", "nnan"}, _nrt=False)


@_kernel
def mean(values: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(values.size):
        total += values.flat[index]
    return float(total / values.size)


@_kernel
def quantile(values: np.ndarray, share: float) -> float:
    """Of values from -1 to 3, to within a millionth. Counting and halving is quicker than any sort."""
    rank, low, step = int(share * values.size), np.float32(-1), np.float32(2)
    for _ in range(24):
        guess, below = low + step, np.int32(0)
        for index in range(values.size):
            below = np.int32(below + (values.flat[index] < guess))
        if below <= rank:
            low = guess
        step *= np.float32(0.5)
    return float(low)


@_kernel
def black_margin(luma: np.ndarray, black: float) -> tuple[int, float]:
    """How many rows are black at both top and bottom, and how much is lit one row beyond the next."""
    height, width = luma.shape
    margin = -1
    for y in range(height):
        top = bottom = 0
        for x in range(width):
            top += luma[y, x] > black
            bottom += luma[height - 1 - y, x] > black
        if margin >= 0:
            return margin, max(top, bottom) / width
        if top or bottom:
            margin = y
    return 0, 0.0


@_kernel
def compare(look: np.ndarray, earlier: np.ndarray, most: float, sizes: np.ndarray) -> tuple[float, float]:
    """The mean change and the mean size of change, each pixel's held to `most`. Fills `sizes` too."""
    limit = np.float32(most)
    total = total_size = np.float32(0)
    for index in range(look.size):
        change = min(max(look.flat[index] - earlier.flat[index], -limit), limit)
        sizes.flat[index] = abs(change)
        total += change
        total_size += abs(change)
    return float(total) / look.size, float(total_size) / look.size


@_kernel
def find_textures(patches: np.ndarray, slight: int, results: np.ndarray) -> None:
    """Fill (3, patches) with means, variances, and the share of neighbours more than `slight` codes apart."""
    height, width, count = patches.shape
    for first in range(0, count, LANES):
        corner = load(patches[0, 0], first)  # sums are taken from this, which keeps them small and exact
        total = squares = steps = spread(0)
        for y in range(height):
            before = load(patches[y, 0], first)
            for x in range(width):
                here = load(patches[y, x], first)
                total = total + (here - corner)
                squares = squares + (here - corner) * (here - corner)
                steps = steps + min(max(max(here - before, before - here) - slight, 0), 1)
                before = here
        offset = total / (height * width)
        store(results[0], first, corner + offset)
        store(results[1], first, max(squares / (height * width) - offset * offset, 0))
        store(results[2], first, steps / (height * max(width - 1, 1)))


@_kernel
def find_energies(patches: np.ndarray, energies: np.ndarray) -> None:
    """Fill (scales, patches) with diagonal Haar energies, from the finest scale. This blurs `patches`."""
    for first in range(0, patches.shape[2], LANES):
        height, width = patches.shape[:2]
        for scale in range(len(energies)):
            step = 1 << scale
            height, width, total = height - step, width - step, spread(0)
            for y in range(height):
                for x in range(width):
                    falling = load(patches[y, x], first) + load(patches[y + step, x + step], first)
                    rising = load(patches[y + step, x], first) + load(patches[y, x + step], first)
                    total = total + (falling - rising) * (falling - rising)
                    store(patches[y, x], first, (falling + rising) * 0.5)
            store(energies[scale], first, total / (4 * height * width))
