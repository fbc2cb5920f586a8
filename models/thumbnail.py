"""What the networks see of a frame: a fixed number of samples, so that it costs the same at any size."""

from functools import lru_cache

import numpy as np

from streamer.media.frame import Frame

SHAPE = (32, 48)  # rows and columns, whatever the frame's shape
SAMPLES = 4  # along each side of a thumbnail's pixel
PATCH, PATCHES = 16, (6, 10)  # the side of each, and how many rows and columns of them


def thumbnail(frame: Frame) -> np.ndarray:
    """Six planes: the means of Y, Cb and Cr, the spread of luma and of chroma, and luma's grain.

    The last three tell a network whether shadows hold signal, or were flattened by a codec, or are drawn.
    """
    rows, columns = _places(frame, SHAPE)
    samples = frame.values_at(rows, columns)
    means = _cell_means(samples)
    luma, cb, cr = _cell_means(np.abs(samples - means.repeat(SAMPLES, 1).repeat(SAMPLES, 2)))
    neighbours = frame.values_at(rows, np.minimum(columns + 1, frame.width - 1), planes=1)
    return np.stack([*means, luma, cb + cr, *_cell_means(np.abs(samples[:1] - neighbours))])


def small_luma(frame: Frame, shape: tuple[int, int]) -> np.ndarray:
    return _cell_means(frame.values_at(*_places(frame, shape), planes=1))[0]


def mosaic(frame: Frame) -> np.ndarray:
    """Y, Cb and Cr of patches from all over the frame, pixel for pixel, laid side by side."""
    rows, columns = (
        np.minimum(_spread(count, max(length // PATCH, 1))[:, None] * PATCH + np.arange(PATCH), length - 1)
        for count, length in zip(PATCHES, (frame.height, frame.width), strict=True)
    )
    return frame.values_at(rows.ravel(), columns.ravel())


def _places(frame: Frame, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    return _spread(shape[0] * SAMPLES, frame.height), _spread(shape[1] * SAMPLES, frame.width)


def _cell_means(planes: np.ndarray) -> np.ndarray:
    rows = planes.reshape(len(planes), -1, SAMPLES, planes.shape[2]).sum(axis=2)
    return rows.reshape(*rows.shape[:2], -1, SAMPLES) @ np.full(SAMPLES, SAMPLES**-2, np.float32)


@lru_cache
def _spread(count: int, length: int) -> np.ndarray:
    return (2 * np.arange(count) + 1) * length // (2 * count)
