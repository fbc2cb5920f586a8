"""A second of generated video that loops: a textured scene under a circling camera, with fresh noise."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import count

import numpy as np
from PIL import Image

from streamer.bench.rows import Size
from streamer.media.frame import BT709, Colour, Frame

RATE = 30
COLOUR = Colour(matrix=BT709)
SWAY = 1 / 60  # the radius of the camera's circle, as a share of the width
# Of the scene's light, and of noise in 8-bit codes.
DARK, WELL_LIT = (0.15, 3.0), (1.0, 1.0)


def make_loop(size: Size, is_dark: bool) -> list[Frame]:
    rng = np.random.default_rng(0)
    light, noise = DARK if is_dark else WELL_LIT
    planes = []
    for step, zero, mean, contrast in zip((1, 2, 2), COLOUR.zeros, (115, 0, 0), (32, 8, 8), strict=True):
        width, height = size[0] // step, size[1] // step
        radius = math.ceil(width * SWAY)
        shape = height + 2 * radius, width + 2 * radius
        scene = (zero + light * (mean + contrast * _texture(rng, shape))).round().astype(np.int16)
        grain = (noise * rng.standard_normal((height + RATE, width), np.float32)).round().astype(np.int16)
        moments = []
        for index in range(RATE):
            angle = 2 * math.pi * index / RATE
            top, left = (round(radius * (1 + turn(angle))) for turn in (math.sin, math.cos))
            fresh = np.roll(grain[index : index + height], rng.integers(width), axis=1)
            moments.append(
                (scene[top : top + height, left : left + width] + fresh).clip(0, 255).astype(np.uint8)
            )
        planes.append(moments)
    return [
        Frame((luma, cb, cr), COLOUR, duration=Fraction(1, RATE))
        for luma, cb, cr in zip(*planes, strict=True)
    ]


def _texture(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Soft light and shade, blocks with hard edges, and fine detail."""
    layers = ((8, 0.6, Image.Resampling.BICUBIC), (24, 0.6, Image.Resampling.NEAREST))
    total = np.zeros(shape, np.float32)
    for cells, weight, how in (*layers, (256, 0.2, Image.Resampling.BILINEAR)):
        coarse = weight * rng.standard_normal((cells * 9 // 16, cells), np.float32)
        total += np.asarray(Image.fromarray(coarse - coarse.mean()).resize(shape[::-1], how))
    return total


def endless(loop: list[Frame]) -> Iterator[Frame]:
    return (replace(loop[index % RATE], time=Fraction(index, RATE)) for index in count())


def megabytes(loop: list[Frame]) -> float:
    return sum(plane.nbytes for frame in loop for plane in frame.planes) / 1e6


def gain(before: Frame, after: Frame) -> float:
    was, now = (frame.planes[0].mean() - frame.colour.zeros[0] for frame in (before, after))
    return float(now / was)
