"""Measuring noise, and the constants of its removal, which `reference` and `kernels` both carry out.

Removal has two steps, on each plane alone. Over time, each pixel is a Kalman filter, which trusts
its past less the more its neighbourhood has changed. Over space, a fine 3x3 filter on the pixels and
coarse ones on the means of 2x2 blocks smooth wherever the local variance is no more than the noise
that the first step has left. Every decision is made once for a block, from it and the four beside it:
deciding for each pixel is 0.1 dB cleaner, at about twice the cost.
"""

import math
from typing import NamedTuple

import numpy as np

from streamer.enhancement.scene import Bars, smoothstep
from streamer.frame import Frame

PATCH, PATCHES = 16, (9, 14)
QUIET_SHARE = 0.3  # of patches: these are taken to hold noise and no detail
SHADOWS = 40 / 255
QUANTISATION = 0.45  # in codes: the error that rounding and compression leave, and time cannot remove

# Change counts as motion beyond these multiples of what noise explains: in energy, which finds
# moving texture, and in the squared mean, which finds a faint figure that is flat.
ENERGY_MARGIN, ENERGY_WEIGHT = 1.5, 1.6
MEAN_MARGIN, MEAN_WEIGHT = 0.27, 10.0
MEMORY_SECONDS = 0.3  # how far back a still pixel is averaged
UNKNOWN = 1e6  # the uncertainty of a pixel that has no past

SPACINGS = (1, 2)  # of the coarse filters, in blocks
# For the fine filter, variance between blocks counts this much more than within one: means hide fine lines.
NEIGHBOUR_WEIGHT = 4.0
# The variance to smooth away, over the noise's: for the fine filter, and then for each coarse one.
LUMA_THRESHOLDS = (13.0, 0.6)
CHROMA_THRESHOLDS = (40.0, 4.0, 1.0)
SUBSAMPLED_CHROMA_THRESHOLDS = (20.0, 1.8)


class Denoising(NamedTuple):
    """How to clean one plane of one frame. Variances are of values that span 1."""

    variance: float  # of the noise that differs from frame to frame
    fixed_variance: float
    drift: float  # how much a still pixel may have changed since the last frame, over `variance`
    thresholds: tuple[float, ...]


class Noise(NamedTuple):
    deviations: np.ndarray  # of each plane
    dither: float  # 1 where noise has kept signal between the darkest codes, 0 where it is crushed out


def measure_noise(frame: Frame, bars: Bars) -> Noise:
    """Measure within the bars, in the quietest patches."""
    patches = [_patches(frame, plane, bars) for plane in range(3)]
    # Crushed shadows and blown highlights have no noise, and say nothing of the rest.
    levels = patches[0].mean(axis=(1, 2))
    is_exposed = (levels > 1 / 255) & (levels < 0.95)
    if not is_exposed.any() or min(patches[1].shape[1:]) < 8:
        return Noise(np.zeros(3), dither=0.0)
    energies = [_energies(each[is_exposed]) for each in patches]
    deviations = np.array([_deviation(each) for each in energies])

    signs_of_signal = (
        float(frame.source_bits > 8),
        smoothstep(255 * deviations[0], 0.45, 0.9),
        smoothstep(255 * deviations.min(), 0.1, 0.45),  # compression flattens chroma first
        smoothstep(255 * np.sqrt(np.median(energies[0][0])), 0.5, 1.2) / 2,  # no noise, but fine detail
        smoothstep(_grain(patches[0][is_exposed & (levels < SHADOWS)]), 0.45, 0.65),
    )
    is_crushed = (levels < 0.1) & (patches[0].std(axis=(1, 2)) < 0.2 / 2**frame.source_bits)
    return Noise(deviations, max(signs_of_signal) * smoothstep(is_crushed.mean(), 0.35, 0.1))


def plan_denoising(deviations: np.ndarray, frame: Frame, amount: float, elapsed: float) -> list[Denoising]:
    fixed = (amount * QUANTISATION / (2**frame.source_bits - 1)) ** 2
    gain = 1 - np.exp(-elapsed / MEMORY_SECONDS)
    drift = gain**2 / (1 - gain + 1 / UNKNOWN)  # at which a Kalman filter settles on that gain
    chroma = CHROMA_THRESHOLDS if frame.chroma_steps == (1, 1) else SUBSAMPLED_CHROMA_THRESHOLDS
    return [
        Denoising(float(amount * deviation) ** 2 + fixed + 1e-12, fixed + 1e-12, float(drift), thresholds)
        for deviation, thresholds in zip(deviations, (LUMA_THRESHOLDS, chroma, chroma), strict=True)
    ]


def _grain(patches: np.ndarray) -> float:
    """The share of neighbours that differ: over half in a good JPEG's shadows, less in crushed video."""
    return float((abs(np.diff(patches)) > 0.45 / 255).mean()) if patches.size else 0.0


def _patches(frame: Frame, plane: int, bars: Bars) -> np.ndarray:
    samples = frame.planes[plane][bars.inside(frame.planes[plane].shape)]
    shape = (min(PATCH, samples.shape[0]), min(PATCH, samples.shape[1]))
    windows = np.lib.stride_tricks.sliding_window_view(samples, shape)
    rows, columns = (np.linspace(0, windows.shape[axis] - 1, PATCHES[axis]).astype(int) for axis in (0, 1))
    picked = windows[rows[:, None], columns].reshape(-1, *shape).astype(np.float32)
    return (picked - frame.colour.zeros[plane]) / frame.colour.spans[plane]


def _energies(patches: np.ndarray) -> np.ndarray:
    """Each patch's diagonal Haar energy, at three scales from the finest: (3, patches)."""
    energies = []
    for step in (1, 2, 4):
        a, b = patches[:, step:, step:], patches[:, step:, :-step]
        c, d = patches[:, :-step, step:], patches[:, :-step, :-step]
        energies.append(np.square((a - b - c + d) / 2).mean(axis=(1, 2)))
        patches = (a + b + c + d) / 2
    return np.array(energies)


def _deviation(energies: np.ndarray) -> float:
    """Tell noise, as strong at every scale, from detail, which has 4 times the energy an octave down."""
    quietest = energies[1].argsort()[: math.ceil(QUIET_SHARE * energies.shape[1])]
    fine, middle, coarse = energies[:, quietest].mean(axis=1).tolist()
    # The second estimate is for footage whose finest grain was wiped out by compression.
    return math.sqrt(max(min(fine, middle), middle - max(coarse - middle, 0) / 3))
