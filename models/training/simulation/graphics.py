"""Things that are drawn, not filmed, and must stay as they are: screens, title cards, bars and captions."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from streamer.models.training.simulation.chance import log_uniform, smooth_field

LETTERS = list(string.ascii_lowercase * 2 + string.ascii_uppercase + string.digits + "(){}=:.,-" + " " * 16)
FONT_PIXELS = 28  # the line spacing of OpenCV's fonts at a scale of 1


def graphic(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """An editor, a slide, a title card or plain black, of the size of `photo`, which it may show."""
    height, width = photo.shape[:2]
    tint = rng.lognormal(0, rng.choice([0, 0.15, 0.6]), 3)
    ground = np.minimum(rng.uniform(0.03, 0.25) * tint, 0.5) * (rng.random() > 0.15)
    canvas = np.full(photo.shape, 255 * ground, np.float32)
    if rng.random() < 0.15:
        canvas *= 1 + np.float32(rng.uniform(0, 0.25)) * smooth_field(photo.shape, rng, 2)[..., None]
    drawn = canvas.round().clip(0, 255).astype(np.uint8)
    for _ in range(rng.integers(5) * (rng.random() < 0.6)):  # side bars, panels and buttons
        left, right = np.sort(rng.uniform(-0.5, 1.5, 2) * width).astype(int).tolist()
        top, bottom = np.sort(rng.uniform(-0.5, 1.5, 2) * height).astype(int).tolist()
        cv2.rectangle(
            drawn, (left, top), (right, bottom), (255 * (ground + rng.normal(0.02, 0.04))).tolist(), -1
        )
    if rng.random() < 0.93:
        spacing = max(height * log_uniform(rng, 0.025, 0.2), 5)
        lines = max(
            round(
                height / spacing * (rng.uniform(0.5, 1) if spacing < height / 12 else rng.uniform(0.1, 0.5))
            ),
            1,
        )
        top, left = rng.uniform(0, 1) * (height - lines * spacing), rng.uniform(0, 0.3) * width
        for line in range(lines):
            _write(
                drawn,
                (left, top + (line + 0.8) * spacing),
                spacing,
                rng.uniform(0.2, 1) * (width - left),
                rng,
            )
    picture = drawn / np.float32(255)
    if rng.random() < 0.15:
        inset = photo[:: (step := rng.integers(2, 5)), ::step]
        top, left = rng.integers(np.subtract(photo.shape[:2], inset.shape[:2]), endpoint=True)
        picture[top : top + inset.shape[0], left : left + inset.shape[1]] = inset
    return picture


def overlay(shape: tuple[int, ...], rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Perhaps black bars, and perhaps a clock or captions: what they hide of a frame, and what they add."""
    height, width = shape[:2]
    hidden, letters = np.zeros((height, width, 1), np.float32), np.zeros((height, width, 3), np.uint8)
    has_bars = rng.random() < 0.12
    if has_bars:
        bars, most = (hidden, 0.2) if rng.random() < 0.4 else (hidden.swapaxes(0, 1), 0.36)
        bar = 1 + int(rng.uniform(0.05, most) * len(bars))
        bars[:bar] = bars[-bar:] = 1
    if rng.random() < (0.5 if has_bars else 0.12):
        spacing = max(height * rng.uniform(0.03, 0.08), 5)
        for _ in range(rng.integers(1, 4)):
            place = rng.uniform(0, 0.7) ** 2 * width, rng.uniform(0.05, 1) * height
            _write(letters, place, spacing, rng.uniform(0.1, 0.4) * width, rng)
    added = letters / np.float32(255)
    return np.maximum(hidden, cv2.cvtColor(added, cv2.COLOR_RGB2GRAY)[..., None]), added


def _write(
    canvas: np.ndarray, place: tuple[float, float], spacing: float, length: float, rng: Generator
) -> None:
    words = "".join(rng.choice(LETTERS, 1 + int(2 * length / spacing)))
    colour = (rng.uniform(110, 255, 3) if rng.random() < 0.5 else np.full(3, rng.uniform(170, 255))).tolist()
    scale = spacing / FONT_PIXELS * rng.uniform(0.6, 0.9)
    origin = int(place[0]), int(place[1])
    cv2.putText(canvas, words, origin, int(rng.integers(4)), scale, colour, 1 + int(scale * 1.5), cv2.LINE_AA)
