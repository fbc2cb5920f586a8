"""From pictures to batches: cropping, resizing and mirroring both sides of a pair alike."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from streamer.models.training.darkness import simulate
from streamer.models.training.pictures import Example
from streamer.models.training.recipe import View

Batch = tuple[Tensor, Tensor]  # dark, lit


def draw(examples: list[Example], view: View, rng: Generator) -> Batch:
    pairs = [_draw_one(example, view, rng) for example in examples]
    return torch.cat([pair[:1] for pair in pairs]), torch.cat([pair[1:] for pair in pairs])


def whole(example: Example, rng: Generator) -> Batch:
    lit = _floats(example.high.pixels())
    pair = _stack(*((_floats(example.low.pixels()), lit) if example.low else simulate(lit, rng)))
    return pair[:1], pair[1:]


def _draw_one(example: Example, view: View, rng: Generator) -> Tensor:
    high, (width, height) = example.high.pixels(), view.size
    if view.pixel_for_pixel:
        zoom = 1.0
        left, top = rng.integers(np.subtract(high.size, view.size), endpoint=True).tolist()
    else:
        zoom = min(high.width / width, high.height / height) * rng.uniform(view.least_crop, 1)
        left = int(rng.uniform(0, high.width - width * zoom))
        top = int(rng.uniform(0, high.height - height * zoom))
    box = (left, top, left + max(1, round(width * zoom)), top + max(1, round(height * zoom)))

    if example.low is None:
        # Simulating above the view's size lets shrinking average the noise, as in a real thumbnail.
        scale = 2 if zoom > 2 else 1
        pair, white = (
            _stack(*simulate(_floats(high.resize((scale * width, scale * height), box=box)), rng)),
            1,
        )
    else:
        pair, white = _stack(np.asarray(example.low.pixels().crop(box)), np.asarray(high.crop(box))), 255
    # Shrinking in floating point keeps the fractions of a code value that dark pictures live in.
    pair = F.interpolate(pair, (height, width), mode="area") / white
    return pair.flip(-1) if view.mirror and rng.random() < 0.5 else pair


def _floats(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture, np.float32) / 255


def _stack(dark: np.ndarray, lit: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack([dark, lit], dtype=np.float32)).permute(0, 3, 1, 2)
