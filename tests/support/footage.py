"""Synthetic frames for the tests of enhancement. They need no codec, so they work without PyAV."""

from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
from PIL import Image, ImageOps

from streamer.enhancement.engine import Engine
from streamer.media.frame import Colour, Frame
from streamer.settings import PictureSettings

VIDEO = Colour()


def scene(seed=0, size=(160, 96)):
    """A well-lit picture of soft, muted shapes: float RGB from 0 to 1."""
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(50, 210, (6, 10, 1)) + rng.uniform(-25, 25, (6, 10, 3))
    return np.asarray(Image.fromarray(coarse.astype(np.uint8)).resize(size)) / 255


def photograph(name="astronaut", size=(256, 192)):
    """One that scikit-image ships, and that no weights were trained on: float RGB from 0 to 1."""
    from skimage import data

    return np.asarray(ImageOps.fit(Image.fromarray(getattr(data, name)()), size, centering=(0.5, 0))) / 255


def dimmed(rgb, light):
    """As an sRGB camera would record it, given the share `light` of the light."""
    linear = rgb**2.2 * light
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def frame_of(rgb, time=0, noise=0.0, colour=VIDEO, steps=(2, 2)):
    """`noise` is in 8-bit codes, and differs with `time`."""
    rng = np.random.default_rng(round(1000 * time))
    luma, cb, cr = np.moveaxis(rgb @ colour.from_rgb.T, -1, 0)
    planes = [luma, cb[:: steps[0], :: steps[1]], cr[:: steps[0], :: steps[1]]]
    codes = [
        ((plane + rng.normal(0, noise / 255, plane.shape)) * span + zero).round().clip(0, 2**colour.bits - 1)
        for plane, zero, span in zip(planes, colour.zeros, colour.spans, strict=True)
    ]
    dtype = np.uint8 if colour.bits == 8 else np.uint16
    return Frame(tuple(plane.astype(dtype) for plane in codes), colour, Fraction(time), None, colour.bits)


def video_of(pictures, fps=30, **how):
    return [frame_of(picture, Fraction(index, fps), **how) for index, picture in enumerate(pictures)]


def through(feed, frames):
    return [result for frame in frames for result in feed.submit(frame)] + feed.drain()


def open_feed(**settings):
    return _first_engine().sibling(PictureSettings(**{"device": "cpu"} | settings)).open_feed()


@cache
def _first_engine():
    return Engine(PictureSettings(device="cpu"))


def enhanced(frames, **settings):
    return through(open_feed(**settings), frames)


def lumas(frames):
    """An array of (frame, row, column), from 0 for black to 255 for white."""
    colour = frames[0].colour
    return (np.stack([frame.planes[0] for frame in frames]) - float(colour.zeros[0])) * 255 / colour.spans[0]


def padded(frame):
    """The same frame as a decoder would give it: read-only, with junk after each row."""
    planes = [np.pad(plane, ((0, 0), (0, 13)), constant_values=201)[:, :-13] for plane in frame.planes]
    for plane in planes:
        plane.flags.writeable = False
    return replace(frame, planes=tuple(planes))


def largest_difference(frames, others):
    """In 8-bit codes."""
    return max(
        np.abs(plane.astype(int) - other).max() / 2 ** (one.colour.bits - 8)
        for one, two in zip(frames, others, strict=True)
        for plane, other in zip(one.planes, two.planes, strict=True)
    )
