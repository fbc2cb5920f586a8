"""One real camera in the dark, measured from a sample of what it records there."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from streamer.models.training.simulation.chance import log_uniform, resized
from streamer.models.training.simulation.codecs import stored
from streamer.models.training.simulation.scenes import LUMA
from streamer.models.training.simulation.stills import Still

QUANTILES = np.linspace(0.01, 0.99, 25)
MEASURED_SIZE = (96, 64)  # small enough to average the noise away


@dataclass(frozen=True, eq=False)
class Imitation:
    """A curve for each of R, G and B holds the exposure, the black level and the cast."""

    lit_levels: np.ndarray  # of shape (knots, 3)
    dark_levels: np.ndarray
    saturation: float
    grain: float

    @classmethod
    def measured(cls, dark: np.ndarray, lit: np.ndarray) -> Self:
        """From 8-bit pictures of about the same view. Matching histograms needs no alignment."""
        small_dark, small_lit = (resized(each, MEASURED_SIZE) for each in (dark, lit))
        lit_levels, dark_levels = (_levels(each) for each in (small_lit, small_dark))
        plain = _through_curves(small_lit, lit_levels, dark_levels)
        saturation = (_colourfulness(small_dark) + 1e-4) / (_colourfulness(plain) + 1e-4)
        luma = dark[..., 1] / np.float32(255)
        grain = float(np.abs(luma - cv2.medianBlur(luma, 3)).mean())
        return cls(lit_levels, dark_levels, min(saturation, 1.5), grain)

    def record(self, photo: np.ndarray, rng: Generator) -> Still:
        undamaged = _through_curves(photo, self.lit_levels, self.dark_levels)
        chroma = _chroma(undamaged)
        undamaged += np.float32(self.saturation - 1) * (chroma - chroma.mean(axis=(0, 1)))
        # Other nights have a little more or less light. A codec has hidden an unknown part of the noise.
        undamaged = (undamaged * np.float32(rng.lognormal(0, 0.12))).clip(0, 1)
        noise = rng.standard_normal(photo.shape, np.float32) * self.grain * log_uniform(rng, 0.5, 4)
        return Still(stored([(undamaged + noise).clip(0, 1)], rng)[0], undamaged, photo, need=1)


def _levels(picture: np.ndarray) -> np.ndarray:
    return np.quantile(picture.reshape(-1, 3), QUANTILES, axis=0)


def _through_curves(picture: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    channels = [np.interp(picture[..., each], before[:, each], after[:, each]) for each in range(3)]
    return np.dstack(channels).astype(np.float32)


def _chroma(picture: np.ndarray) -> np.ndarray:
    return picture - (picture @ LUMA)[..., None]


def _colourfulness(picture: np.ndarray) -> float:
    return float(_chroma(picture).std(axis=(0, 1)).sum())
