"""From pictures to batches: cropping, resizing and mirroring both sides of a pair alike."""

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from streamer.models.training.darkness import simulate
from streamer.models.training.pictures import Example
from streamer.models.training.recipe import View
from streamer.system.compiling import compiled

Batch = tuple[Tensor, Tensor]  # dark, lit
Box = tuple[int, int, int, int]  # left, top, right, bottom


def draw(examples: list[Example], view: View, rng: Generator) -> Batch:
    darks, lits = (np.empty((len(examples), *view.size[::-1], 3), np.float32) for _ in range(2))
    for example, dark, lit in zip(examples, darks, lits, strict=True):
        pair, box, white = _source(example, view, rng)
        is_mirrored = view.mirror and rng.random() < 0.5
        for picture, into in zip(pair, (dark, lit), strict=True):
            _shrink(picture, box, white, into[:, ::-1] if is_mirrored else into)
    return _channels_first(darks), _channels_first(lits)


def whole(example: Example, rng: Generator) -> Batch:
    lit = _floats(example.high.pixels())
    dark, lit = (_floats(example.low.pixels()), lit) if example.low else _darkened(lit, example, rng)
    return _channels_first(dark[None]), _channels_first(lit[None])


def _source(example: Example, view: View, rng: Generator) -> tuple[tuple[np.ndarray, np.ndarray], Box, float]:
    """A dark and a lit picture, the part of them to show, and their value for white."""
    high, (width, height) = example.high.pixels(), view.size
    size = np.array(example.high.size)
    if view.pixel_for_pixel:
        zoom = 1.0
        left, top = rng.integers(size - view.size, endpoint=True).tolist()
    else:
        zoom = float(min(size / view.size)) * rng.uniform(view.least_crop, 1)
        left, top = (int(rng.uniform(0, slack)) for slack in size - np.multiply(view.size, zoom))
    box = (left, top, left + max(1, round(width * zoom)), top + max(1, round(height * zoom)))
    if example.low:
        return (example.low.pixels(), high), box, 255.0
    # Simulating above the view's size lets shrinking average the noise, as in a real thumbnail.
    width, height = (2 * width, 2 * height) if zoom > 2 else view.size
    resized = np.asarray(Image.fromarray(high).resize((width, height), box=box))
    return _darkened(_floats(resized), example, rng), (0, 0, width, height), 1.0


def _darkened(picture: np.ndarray, example: Example, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    return simulate(picture, rng, example.dataset.exposure, example.dataset.headroom)


@compiled()
def _shrink(picture: np.ndarray, box: Box, white: float, into: np.ndarray) -> None:
    """torch's "area" resizing, but quicker. It keeps the fractions of a code that darkness lives in."""
    left, top, right, bottom = box
    rows, columns, lines = into.shape[0], into.shape[1], picture.reshape(len(picture), -1)
    sums = np.empty(3 * (right - left), np.float32)
    for y in range(rows):
        first, last = y * (bottom - top) // rows, -(-(y + 1) * (bottom - top) // rows)
        sums[:] = 0
        for row in range(top + first, top + last):
            sums += lines[row][3 * left : 3 * right]
        for x in range(columns):
            start, end = x * (right - left) // columns, -(-(x + 1) * (right - left) // columns)
            share = 1 / (white * (last - first) * (end - start))
            for channel in range(3):
                total = 0.0
                for column in range(start, end):
                    total += sums[3 * column + channel]
                into[y, x, channel] = total * share


def _floats(codes: np.ndarray) -> np.ndarray:
    return codes / np.float32(255)


def _channels_first(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures).float().permute(0, 3, 1, 2)
