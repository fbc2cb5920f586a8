"""Sums over thumbnails and patches, for which NumPy would spend longer on its calls than on the work.

Patches are (rows, columns, patches): with the patches innermost, Numba vectorises across them.
"""

import numpy as np

from streamer.compiling import compiled

_kernel = compiled(error_model="numpy", fastmath={"reassoc", "nsz", "nnan"})  # sums may go in any order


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
    """The mean change and the mean size of change, each held to `most`. Fills `sizes` too. All are flat."""
    limit = np.float32(most)
    total = total_size = np.float32(0)
    for index in range(len(look)):
        change = min(max(look[index] - earlier[index], -limit), limit)
        sizes[index] = abs(change)
        total += change
        total_size += abs(change)
    return total / len(look), total_size / len(look)


@_kernel
def add_textures(patches: np.ndarray, means: np.ndarray, sums: np.ndarray, least_step: float) -> None:
    """Add up each patch's squared deviations in `sums[0]`, and its steps along rows in `sums[1]`."""
    height, width, count = patches.shape
    for y in range(height):
        for x in range(width):
            here, before = patches[y, x], patches[y, max(x - 1, 0)]
            for patch in range(count):
                deviation = here[patch] - means[patch]
                sums[0, patch] += deviation * deviation
                sums[1, patch] += np.float32(abs(here[patch] - before[patch]) > least_step)


@_kernel
def add_energies(patches: np.ndarray, energies: np.ndarray) -> None:
    """Add each patch's diagonal Haar energy to (scales, patches), finest first. This blurs `patches`."""
    height, width, count = patches.shape
    half = np.float32(0.5)
    for scale in range(len(energies)):
        step = 1 << scale
        height, width = height - step, width - step
        share = np.float32(1 / (height * width))
        for y in range(height):
            for x in range(width):
                above, right = patches[y, x], patches[y, x + step]
                below, across = patches[y + step, x], patches[y + step, x + step]
                for patch in range(count):
                    falling, rising = above[patch] + across[patch], right[patch] + below[patch]
                    detail = (falling - rising) * half
                    energies[scale, patch] += detail * detail * share
                    above[patch] = (falling + rising) * half
