"""The memory and arguments of the CPU kernels."""

import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamer.enhancement import noise
from streamer.enhancement.grid import KNOTS, hinges
from streamer.enhancement.kernels.denoising import BLOCK_RINGS
from streamer.enhancement.kernels.plane import MARGIN, RING_ROWS, STRIDE, Plane
from streamer.enhancement.kernels.sweep import sweep
from streamer.enhancement.kernels.vectors import LANES
from streamer.enhancement.noise import Denoising
from streamer.enhancement.reference import rounding
from streamer.media.frame import Frame, Planes

# Each thread denoises this many rows beyond its band, which is further than the filters reach in a frame.
OVERLAP = 16
LEAST_BAND = 128  # rows


class FusedPass:
    """Denoises frames of one format and applies tone grids to them, remembering their past."""

    def __init__(self, like: Frame, is_denoising: bool, threads: int) -> None:
        count = max(min(threads, like.height // LEAST_BAND), 1)
        edges = [like.height * band // count // 8 * 8 for band in range(count)] + [like.height]
        self._bands = [_Band(like, begin, end, is_denoising) for begin, end in pairwise(edges)]
        self._results = [_Recycler(_whole_blocks(plane.shape), plane.dtype) for plane in like.planes]

    def __call__(
        self, frame: Frame, grid: Tensor, denoising: list[Denoising] | None, faint_chroma: float
    ) -> Planes:
        codes, results = [_padded(plane) for plane in frame.planes], [each.take() for each in self._results]
        flat = [(*how[:3], *how.thresholds) for how in denoising] if denoising else [()] * 3
        curves = np.zeros((2, *grid.shape[2:], LANES), np.float32)
        curves[..., : len(KNOTS)] = hinges(grid).permute(0, 2, 3, 1).numpy()
        work = codes, results, [np.array(how, np.float32) for how in flat], curves, np.float32(faint_chroma)

        own, *others = self._bands
        with ThreadPoolExecutor(len(self._bands)) as pool:  # a lasting pool would hang in a forked process
            futures = [pool.submit(band.sweep, *work) for band in others]
            own.sweep(*work)
        for future in futures:
            future.result()
        luma, cb, cr = (
            result[: plane.shape[0], : plane.shape[1]]
            for result, plane in zip(results, frame.planes, strict=True)
        )
        return luma, cb, cr


class _Band:
    """The luma rows from `begin` to `end`, and their chroma, with a past of their own."""

    def __init__(self, like: Frame, begin: int, end: int, is_denoising: bool) -> None:
        top, bottom, colour = max(begin - OVERLAP, 0), min(end + OVERLAP, like.height), like.colour
        self._written = begin - top, end - top
        self._chroma_weights = colour.chroma_weights
        self._lines = _aligned(4, _whole_blocks(like.planes[0].shape)[1] + MARGIN)
        self._planes: list[dict[str, Any]] = []
        for index, plane in enumerate(like.planes):
            step = like.chroma_steps[0] if index else 1
            height, width = -(-bottom // step) - top // step, plane.shape[1]
            place = {"width": width, "height": height, "top_row": top // step, "frame_height": len(plane)}
            levels = {"zero": colour.zeros[index], "span": colour.spans[index], "largest": 2**colour.bits - 1}
            floats = {name: np.float32(level) for name, level in levels.items()}
            self._planes.append(place | floats | _allocate((height, width), is_denoising))

    def sweep(
        self,
        codes: list[np.ndarray],
        results: list[np.ndarray],
        denoising: list[np.ndarray],
        curves: np.ndarray,
        faint_chroma: np.float32,
    ) -> None:
        planes = [
            Plane(codes=source[own["top_row"] :], result=result[own["top_row"] :], denoising=how, **own)
            for source, result, how, own in zip(codes, results, denoising, self._planes, strict=True)
        ]
        nodes = np.empty_like(curves[0, 0])
        sweep(*planes, *self._written, curves, self._chroma_weights, faint_chroma, nodes, self._lines)


class _Recycler:
    """Arrays whose memory is used again once nothing refers to them. Fresh memory costs page faults."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype) -> None:
        self._shape, self._dtype = shape, dtype
        self._spare: list[bytearray] = []

    def take(self) -> np.ndarray:
        memory = (
            self._spare.pop() if self._spare else bytearray(math.prod(self._shape) * self._dtype.itemsize)
        )
        array = np.frombuffer(memory, self._dtype)  # the base of every view that is made of it
        weakref.finalize(array, self._spare.append, memory)
        return array.reshape(self._shape)


def _whole_blocks(shape: tuple[int, ...]) -> tuple[int, int]:
    return shape[0] + shape[0] % 2, shape[1] + -shape[1] % STRIDE


def _allocate(shape: tuple[int, ...], is_denoising: bool) -> dict[str, np.ndarray]:
    (rows, columns), margins = _whole_blocks(shape), 2 * MARGIN
    past_rows = rows if is_denoising else 0
    return {
        "rounding": rounding((4, LANES), torch.device("cpu")).numpy(),
        "estimate": _aligned(past_rows, columns),
        "uncertainty": _aligned(past_rows // 2, columns // 2, fill=noise.UNKNOWN),
        "blocks": _aligned(BLOCK_RINGS, RING_ROWS, columns // 2 + margins),
        "pixels": _aligned(RING_ROWS, columns + margins),
        "clean": _aligned(columns + margins),
    }


def _aligned(*shape: int, fill: float = 0) -> np.ndarray:
    """Floats that start on a cache line, so that vector loads and stores don't straddle two."""
    count = math.prod(shape)
    floats = np.full(count + 16, fill, np.float32)
    return floats[-floats.ctypes.data % 64 // 4 :][:count].reshape(shape)


def _padded(plane: np.ndarray) -> np.ndarray:
    """The plane in whole blocks, with contiguous rows. At the usual sizes of video, this copies nothing.

    The view takes in any padding between rows, and is always read-only: otherwise Numba would have
    several types of array to compile for.
    """
    rows, columns = _whole_blocks(plane.shape)
    has_plain_rows = plane.strides[1] == plane.itemsize and plane.strides[0] >= columns * plane.itemsize
    if (rows, columns) != plane.shape or not has_plain_rows:
        missing = (0, rows - plane.shape[0]), (0, columns - plane.shape[1])
        plane = np.ascontiguousarray(np.pad(plane, missing, mode="edge"))
    shape = (rows, plane.strides[0] // plane.itemsize)
    return np.lib.stride_tricks.as_strided(plane, shape, plane.strides, writeable=False)
