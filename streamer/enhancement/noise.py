"""Measuring noise, and the constants of its removal, which `reference` and `kernels` both carry out.

Removal has two steps, on each plane alone. Over time, each pixel is a Kalman filter, which trusts
its past less the more its neighbourhood has changed. Over space, a fine 3x3 filter on the pixels and
coarse ones on the means of 2x2 blocks smooth wherever the local variance is no more than the noise
that the first step has left. Every decision is made once for a block, from it and the four beside it:
deciding for each pixel is 0.1 dB cleaner, at about twice the cost.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from streamer.enhancement.kernels.measures import find_energies, find_textures
from streamer.enhancement.kernels.sampling import INDEX, copy_patches
from streamer.enhancement.kernels.vectors import LANES
from streamer.enhancement.scene import Bars, smoothstep
from streamer.media.frame import Frame

PATCH, PATCHES = 16, (9, 14)
PATCH_COUNT = math.prod(PATCHES)
SCALES = 3  # of detail in a patch
QUIET_SHARE = 0.3  # of patches: these are taken to hold noise and no detail
SHADOWS = 40 / 255
QUANTISATION = 0.55  # in codes: the error that rounding and compression leave, and time cannot remove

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
    deviations: list[float]  # of each plane
    dither: float  # 1 where noise has kept signal between the darkest codes, 0 where it is crushed out


def measure_noise(frame: Frame, bars: Bars) -> Noise:
    """Measure within the bars, in the quietest patches."""
    patches = [_patches(plane[bars.inside(plane.shape)]) for plane in frame.planes]
    zero, spans = frame.colour.zeros[0], frame.colour.spans
    levels, contrasts, grains = _textures(patches[0], zero, spans[0])
    # Crushed shadows and blown highlights have no noise, and say nothing of the rest.
    is_exposed = (levels > 1 / 255) & (levels < 0.95)
    if not is_exposed.any() or min(patches[1].shape[:2]) < 2**SCALES:
        return Noise([0.0] * 3, dither=0.0)
    energies = [_energies(each, span)[:, is_exposed] for each, span in zip(patches, spans, strict=True)]
    deviations = [_deviation(each) for each in energies]

    # Grain is over a half in a good JPEG's shadows, and less in crushed video.
    shadow_grains = grains[is_exposed & (levels < SHADOWS)].tolist()
    signs_of_signal = (
        float(frame.source_bits > 8),
        smoothstep(255 * deviations[0], 0.45, 0.9),
        smoothstep(255 * min(deviations), 0.1, 0.45),  # compression flattens chroma first
        smoothstep(255 * math.sqrt(median(energies[0][0].tolist())), 0.5, 1.2) / 2,  # no noise, but detail
        smoothstep(fmean(shadow_grains or [0]), 0.45, 0.65),
    )
    is_dark = levels < 0.1
    crushed = _share(is_dark & (contrasts < 0.2 / 2**frame.source_bits))
    # Points of light on black, such as a distant town's, look like grain but have nothing between them.
    speckled = _share(is_dark & (contrasts > np.maximum(0.7 * levels, max(1.5 * deviations[0], 4 / 255))))
    has_shadows = smoothstep(crushed, 0.35, 0.1) * smoothstep(speckled, 0.6, 0.4)
    return Noise(deviations, max(signs_of_signal) * has_shadows)


def plan_denoising(
    deviations: Sequence[float], frame: Frame, amount: float, elapsed: float
) -> list[Denoising]:
    fixed = (amount * QUANTISATION / (2**frame.source_bits - 1)) ** 2 + 1e-12
    gain = 1 - math.exp(-elapsed / MEMORY_SECONDS)
    drift = gain**2 / (1 - gain + 1 / UNKNOWN)  # at which a Kalman filter settles on that gain
    chroma = CHROMA_THRESHOLDS if frame.chroma_steps == (1, 1) else SUBSAMPLED_CHROMA_THRESHOLDS
    return [
        Denoising((amount * deviation) ** 2 + fixed, fixed, drift, thresholds)
        for deviation, thresholds in zip(deviations, (LUMA_THRESHOLDS, chroma, chroma), strict=True)
    ]


def _share(mask: np.ndarray) -> float:
    return int(np.count_nonzero(mask)) / mask.size


def _patches(codes: np.ndarray) -> np.ndarray:
    """Codes from all over a plane, as floats: (rows, columns, patches)."""
    height, width = min(PATCH, codes.shape[0]), min(PATCH, codes.shape[1])
    tops, lefts = _corners(codes.shape[0] - height, codes.shape[1] - width)
    patches = np.empty((height, width, len(tops)), np.float32)
    copy_patches(codes, tops, lefts, patches)
    return patches


@lru_cache
def _corners(last_top: int, last_left: int) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's top and left, and then spare ones to fill the kernels' last vector."""
    rows, columns = np.linspace(0, last_top, PATCHES[0]), np.linspace(0, last_left, PATCHES[1])
    corners = np.reshape(np.meshgrid(rows, columns, indexing="ij"), (2, PATCH_COUNT))
    tops, lefts = np.pad(corners.astype(INDEX), ((0, 0), (0, -PATCH_COUNT % LANES)))
    return tops, lefts


def _textures(patches: np.ndarray, zero: int, span: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each patch's level, its standard deviation, and its grain: the share of neighbours that differ."""
    results = np.empty((3, patches.shape[2]), np.float32)
    find_textures(patches, int(0.45 / 255 * span), results)
    means, variances, grains = results[:, :PATCH_COUNT]
    return (means - zero) / span, np.sqrt(variances) / span, grains


def _energies(patches: np.ndarray, span: int) -> np.ndarray:
    """Each patch's diagonal Haar energy, from the finest scale: (SCALES, patches). This spoils `patches`."""
    energies = np.empty((SCALES, patches.shape[2]), np.float32)
    find_energies(patches, energies)
    return energies[:, :PATCH_COUNT] / span**2


def _deviation(energies: np.ndarray) -> float:
    """Tell noise, as strong at every scale, from detail, which has 4 times the energy an octave down."""
    quietest = energies[1].argsort()[: math.ceil(QUIET_SHARE * energies.shape[1])]
    fine, middle, coarse = map(fmean, energies[:, quietest].tolist())
    # The second estimate is for footage whose finest grain was wiped out by compression.
    return math.sqrt(max(min(fine, middle), middle - max(coarse - middle, 0) / 3))
