"""Cameras: a sensor's noise, and what webcams, phones and security cameras then do to the picture."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator

from streamer.models.training.simulation.chance import log_uniform
from streamer.models.training.simulation.scenes import GAMMA, LUMA

SRGB = {"toe": 0.055, "gamma": 2.4}
PURPLE = np.array([0.35, -0.8, 0.45])  # in the logs of R, G and B


@dataclass(frozen=True)
class CameraModel:
    """The defaults record a picture as it was."""

    cast: tuple[float, ...] = (1, 1, 1)  # gains on light, for the lamp's colour and the white balance
    shot: float = 0  # noise variance, for each unit of light
    read: float = 0  # noise variance in the dark
    grain_size: float = 0  # in pixels: demosaicing and scaling spread noise over neighbours
    colour_noise: float = 1  # noise in chroma, which colour correction raises and noise reduction lowers
    toe: float = 0  # the offset of the transfer curve: 0 is a pure power law, and BT.709 has 0.099
    gamma: float = GAMMA
    contrast: float = 1  # above 1, an S-curve crushes the shadows
    saturation: float = 1
    black: tuple[float, ...] = (0, 0, 0)
    softness: float = 0  # in pixels, of the lens or of a phone's noise reduction

    @classmethod
    def in_daylight(cls, rng: Generator, is_grainy: bool) -> Self:
        """A grainy one has turned up its own gain."""
        deviation = log_uniform(rng, 0.006, 0.05) if is_grainy else log_uniform(rng, 3e-4, 4e-3)
        return cls(
            shot=deviation**2 * rng.uniform(0.5, 2.5),
            read=deviation**2 * log_uniform(rng, 0.002, 0.1),
            **_optics(rng),
        )

    @classmethod
    def at_base_gain(cls, rng: Generator, is_grey: bool) -> Self:
        """Little noise and no cast, but the tone curve of a camera's own pictures."""
        shot = log_uniform(rng, 2e-7, 2e-5)
        return cls(
            shot=shot,
            read=shot * log_uniform(rng, 1e-4, 4e-3),
            toe=log_uniform(rng, 0.01, 0.1),
            contrast=rng.uniform(0.95, 1.15),
            saturation=rng.uniform(0.8, 1.05),
            black=tuple(_purple_black(rng, 0.5, 5) * (rng.random() < 0.15 and not is_grey)),
            **_optics(rng),
        )

    @classmethod
    def phone(cls, rng: Generator, is_grey: bool) -> Self:
        """It merges many frames and smooths what noise is left, along with some of the colour."""
        shot = log_uniform(rng, 5e-8, 3e-6)
        return replace(
            cls.at_base_gain(rng, is_grey),
            shot=shot,
            read=shot * log_uniform(rng, 1e-4, 4e-3),
            toe=log_uniform(rng, 0.02, 0.07),
            saturation=rng.uniform(0.7, 1),
            black=(0, 0, 0),
        )

    @classmethod
    def at_night(cls, rng: Generator, level: float, is_grey: bool) -> Self:
        """`level` is about the mean of what it will record."""
        has_cast = rng.random() < 0.55
        warmth = rng.normal(0.4, 0.25) if has_cast else rng.normal(0, 0.05)
        green = rng.normal(0, 0.05 if has_cast else 0.02)
        cast = np.exp([0.4 * warmth, green, -0.6 * warmth])
        black, kind = np.zeros(3), rng.random()
        if kind < 0.3:  # at high gain
            black = _purple_black(rng, 1.5, 8)
        elif kind < 0.38:  # limited range taken for full range, or flare
            black += rng.uniform(10, 20) / 255
        elif kind < 0.57:
            black -= rng.uniform(0, 0.2) * level if rng.random() < 0.6 else rng.uniform(0, min(level, 0.05))
        shot, optics = log_uniform(rng, 3e-6, 5e-4), _optics(rng)
        return cls(
            cast=(1, 1, 1) if is_grey else tuple(cast / (cast @ LUMA)),
            shot=shot,
            read=shot * log_uniform(rng, 1e-4, 4e-3),
            contrast=rng.uniform(1, 1.25) if level > 0.06 and rng.random() < 0.4 else 1,
            saturation=0 if is_grey else rng.uniform(0.55, 1.1) if rng.random() < 0.5 else 1,
            black=tuple(np.full(3, black.mean()) if is_grey else black),
            **({"toe": log_uniform(rng, 0.012, 0.12)} if rng.random() < 0.4 else SRGB),
            **optics,
        )

    def unprocessed(self, rng: Generator) -> Self:
        """A small sensor, with the standard curve and no look of its own."""
        shot = log_uniform(rng, 2e-5, 5e-4)
        standard: dict[str, Any] = SRGB | {
            "contrast": 1,
            "saturation": float(self.saturation > 0),
            "softness": 0,
        }
        black = tuple(np.maximum(self.black, 0))
        return replace(self, shot=shot, read=shot * log_uniform(rng, 4e-4, 6e-3), black=black, **standard)

    def record(self, light: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """The picture without noise, and with it."""
        light = light * np.array(self.cast, np.float32)
        if self.softness:
            light = cv2.GaussianBlur(light, (0, 0), self.softness)
        noise = rng.standard_normal(light.shape, np.float32)
        if self.grain_size:
            noise = cv2.GaussianBlur(noise, (0, 0), self.grain_size) * np.float32(1 + self.grain_size)
        noise = _saturated(noise, self.colour_noise) * np.sqrt(
            light * np.float32(self.shot) + np.float32(self.read)
        )
        return self._develop(light), self._develop(light + noise)

    def _develop(self, light: np.ndarray) -> np.ndarray:
        light = light.clip(1e-11, 1)
        picture = cv2.pow(light, 1 / self.gamma)
        if self.toe:  # below a knee, the curve goes straight to black
            knee = (self.toe / (1 + self.toe) / (1 - 1 / self.gamma)) ** self.gamma
            slope = (1 + self.toe) / self.gamma * knee ** (1 / self.gamma - 1)
            picture = np.where(light < knee, slope * light, (1 + self.toe) * picture - self.toe)
        if self.contrast != 1:
            picture = cv2.pow(picture.clip(1e-6, 1), self.contrast)
            picture = picture * np.float32(self.contrast) / (1 + np.float32(self.contrast - 1) * picture)
        picture = _saturated(picture, self.saturation)
        return (picture + np.array(self.black, np.float32) * (1 - picture)).clip(0, 1)


def _purple_black(rng: Generator, least_codes: float, most_codes: float) -> np.ndarray:
    """White balance multiplies red and blue, and their share of a sensor's offset with them."""
    tint = rng.lognormal(rng.uniform(0.5, 1.1) * PURPLE, 0.12)
    return log_uniform(rng, least_codes, most_codes) / 255 * tint


def _optics(rng: Generator) -> dict[str, Any]:
    return {
        "grain_size": rng.uniform(0.4, 1.3) if rng.random() < 0.5 else 0,
        "colour_noise": rng.choice([1, rng.uniform(0, 1), rng.uniform(1, 3.5)], p=[0.5, 0.32, 0.18]),
        "softness": rng.uniform(0.4, 1.5) if rng.random() < 0.3 else 0,
    }


def _saturated(picture: np.ndarray, saturation: float) -> np.ndarray:
    return (
        picture
        if saturation == 1
        else cv2.transform(picture, saturation * np.eye(3) + (1 - saturation) * LUMA)
    )
