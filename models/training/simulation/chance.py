"""Random choices that the simulation shares."""

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(least * (most / least) ** rng.random())


def smooth_field(shape: tuple[int, ...], rng: Generator, most_cells: int = 4) -> np.ndarray:
    """Broad hills and valleys, with a deviation of 1."""
    coarse = rng.standard_normal(tuple(rng.integers(2, most_cells + 1, 2)), np.float32)
    field = cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
    return (field - field.mean()) / (field.std() + 1e-6)


def window(
    picture: np.ndarray, size: tuple[float, float], zoom: float, rng: Generator
) -> tuple[slice, slice]:
    """A random part of `picture` that is `zoom` times `size`, or as much of that as there is."""
    width, height = (
        min(max(round(side * zoom), 1), most) for side, most in zip(size, picture.shape[1::-1], strict=True)
    )
    top, left = rng.integers(np.subtract(picture.shape[:2], (height, width)), endpoint=True)
    return slice(top, top + height), slice(left, left + width)


def resized(codes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """8-bit codes as a picture of `size`, with the fractions of a code that darkness lives in."""
    how = cv2.INTER_AREA if codes.shape[1] > size[0] else cv2.INTER_LINEAR
    return cv2.resize(codes * np.float32(1 / 255), size, interpolation=how)
