"""The memory and arguments of the CPU kernels."""

import math
import weakref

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
from streamer.frame import Frame, Planes


class FusedPass:
    """Denoises frames of one format and applies tone grids to them, remembering their past."""

    def __init__(self, like: Frame, is_denoising: bool) -> None:
        self._memory = [_allocate(plane.shape, is_denoising) for plane in like.planes]
        self._results = [_Recycler(_whole_blocks(plane.shape), plane.dtype) for plane in like.planes]
        self._lines = _aligned(4, _whole_blocks(like.planes[0].shape)[1] + MARGIN)
        self._chroma_weights = like.colour.chroma_weights

    def __call__(
        self, frame: Frame, grid: Tensor, denoising: list[Denoising] | None, faint_chroma: float
    ) -> Planes:
        colour = frame.colour
        planes = [
            Plane(
                width=plane.shape[1],
                height=plane.shape[0],
                codes=_padded(plane),
                result=self._results[index].take(),
                zero=np.float32(colour.zeros[index]),
                span=np.float32(colour.spans[index]),
                top=np.float32(2**colour.bits - 1),
                denoising=np.array(
                    (*denoising[index][:3], *denoising[index].thresholds) if denoising else (), np.float32
                ),
                **self._memory[index],
            )
            for index, plane in enumerate(frame.planes)
        ]
        curves = np.zeros((2, *grid.shape[2:], LANES), np.float32)
        curves[..., : len(KNOTS)] = hinges(grid).permute(0, 2, 3, 1).numpy()
        sweep(
            *planes,
            curves,
            self._chroma_weights,
            np.float32(faint_chroma),
            np.empty_like(curves[0, 0]),
            self._lines,
        )
        luma, cb, cr = (plane.result[: plane.height, : plane.width] for plane in planes)
        return luma, cb, cr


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
