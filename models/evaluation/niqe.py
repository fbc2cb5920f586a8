"""NIQE: how far a picture's local statistics lie from those of pristine photographs.

Mittal, Soundararajan and Bovik, "Making a 'Completely Blind' Image Quality Analyzer", 2013.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy import io, ndimage, special

from streamer.errors import UsageError

PATCH, FEATURES = 96, 36
NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # bicubic, widened against aliasing

SHAPES = np.linspace(0.2, 10, 9801)
GAMMAS = special.gamma(np.arange(1, 4)[:, None] / SHAPES)
MOMENT_RATIOS = GAMMAS[1] ** 2 / (GAMMAS[0] * GAMMAS[2])


@dataclass(frozen=True)
class Pristine:
    mean: np.ndarray
    covariance: np.ndarray


def load_pristine(path: Path) -> Pristine:
    """From the authors' MATLAB file, or from BasicSR's copy of it for NumPy."""
    with path.open("rb") as file:
        try:
            if path.suffix.lower() == ".npz":
                arrays, suffix = np.load(file), "pris_param"
            else:
                arrays, suffix = io.loadmat(file), "prisparam"
            mean, covariance = (
                np.asarray_chkfinite(arrays[f"{part}_{suffix}"], float) for part in ("mu", "cov")
            )
            return Pristine(mean.reshape(FEATURES), covariance.reshape(FEATURES, FEATURES))
        except (LookupError, ValueError, TypeError, EOFError, OSError, BadZipFile, io.matlab.MatReadError):
            raise UsageError(
                f"{path} is not a NIQE model: give modelparameters.mat or niqe_pris_params.npz"
            ) from None


def niqe(grey: np.ndarray, pristine: Pristine) -> float:
    """`grey` runs from 0 to 255. The result is NaN unless two patches hold some texture."""
    features = patch_features(grey)
    textured = features[np.isfinite(features).all(axis=1)]
    if len(textured) < 2:
        return math.nan
    difference = np.nanmean(features, axis=0) - pristine.mean
    pooled = (np.cov(textured, rowvar=False) + pristine.covariance) / 2
    return math.sqrt(max(difference @ np.linalg.pinv(pooled) @ difference, 0))


def patch_features(grey: np.ndarray) -> np.ndarray:
    """A row for each whole patch: 18 features at full size, and 18 at half."""
    height, width = (side - side % PATCH for side in grey.shape)
    full = half = grey[:height, :width].astype(np.float64)
    for _ in range(2):
        half = ndimage.correlate1d(half, HALVING, axis=0, mode="reflect")[1::2].T
    return np.column_stack([*_features(full, PATCH), *_features(half, PATCH // 2)])


def _features(grey: np.ndarray, side: int) -> list[np.ndarray]:
    patches = (
        _normalised(grey).reshape(len(grey) // side, side, -1, side).swapaxes(1, 2).reshape(-1, side, side)
    )
    shape, _, left, right = _fit(patches)
    features = [shape, (left + right) / 2]
    for offset in NEIGHBOURS:
        features += _fit(patches * np.roll(patches, offset, axis=(1, 2)))
    return features


def _normalised(grey: np.ndarray) -> np.ndarray:
    mean, square = (
        ndimage.gaussian_filter(each, 7 / 6, mode="nearest", radius=3) for each in (grey, grey**2)
    )
    # Where the picture is flat, rounding error would decide on which side of zero a pixel counts.
    return (grey - mean).round(9) / (np.sqrt(np.abs(square - mean**2)) + 1)


@np.errstate(invalid="ignore", divide="ignore")
def _fit(patches: np.ndarray) -> list[np.ndarray]:
    """The shape, mean and two scales of each patch's asymmetric generalised Gaussian, by its moments."""
    values = patches.reshape(len(patches), -1)
    squares = values**2
    left, right = (
        np.sqrt((squares * side).sum(axis=1) / side.sum(axis=1)) for side in (values < 0, values > 0)
    )
    skew = left / right
    ratio = np.abs(values).mean(axis=1) ** 2 / squares.mean(axis=1)
    ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    # A flat patch gets the least shape, as in the authors' program.
    nearest = np.searchsorted((MOMENT_RATIOS[1:] + MOMENT_RATIOS[:-1]) / 2, np.nan_to_num(ratio))
    first, second, third = GAMMAS[:, nearest]
    left, right = (side * np.sqrt(first / third) for side in (left, right))
    return [SHAPES[nearest], (right - left) * second / first, left, right]
