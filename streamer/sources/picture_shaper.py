"""Crops, scales and mirrors a still picture."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from streamer.media.formats import MAX_PICTURE_PIXELS, Picture, VideoFormat
from streamer.media.libav import Resizer
from streamer.media.shaping import size_within
from streamer.settings import ShapeSettings
from streamer.sources.shaper import Shaper


class PictureShaper:
    """Making one refuses a crop that lies outside the picture. `width` and `height` are the result's."""

    def __init__(self, settings: ShapeSettings, width: int, height: int) -> None:
        shape = Shaper(settings, VideoFormat.of_picture(width, height), MAX_PICTURE_PIXELS).format
        self.width, self.height, self._is_mirrored = shape.width, shape.height, settings.mirror
        self._box = settings.crop_box or (width, height, 0, 0)
        wider = Fraction(*self._box[:2]) / Fraction(self.width, self.height)
        self._inner = size_within((self.width, self.height), wider)

    def reduced(self, picture: Picture) -> Picture:
        """All that leaves the enhancement less to do."""
        width, height, left, top = self._box

        def reduce(pixels: np.ndarray) -> np.ndarray:
            pixels = pixels[top : top + height, left : left + width]
            pixels = _resized(pixels, *self._inner) if self._inner[0] < width else pixels
            return pixels[:, ::-1] if self._is_mirrored else pixels

        return _changed(picture, reduce)

    def fitted(self, picture: Picture) -> Picture:
        """Enlarged, and with bars if its shape is not the one asked for."""
        across, down = self.width - self._inner[0], self.height - self._inner[1]
        bars = [(down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)]

        def fit(pixels: np.ndarray) -> np.ndarray:
            pixels = _resized(pixels, *self._inner)
            return np.pad(pixels, bars) if across or down else pixels

        return _changed(picture, fit)


def _changed(picture: Picture, change: Callable[[np.ndarray], np.ndarray]) -> Picture:
    alpha = None if picture.alpha is None else change(picture.alpha[..., None])[..., 0]
    return replace(picture, rgb=change(picture.rgb), alpha=alpha)


def _resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    resize, planes = Resizer(), map(np.ascontiguousarray, np.moveaxis(pixels, 2, 0))
    return np.dstack([resize(plane, width, height, 8 * pixels.itemsize).copy() for plane in planes])
