"""One plane as the kernels see it."""

from typing import NamedTuple

from numba import njit
from numpy import float32, ndarray

from streamer.enhancement.kernels.vectors import (
    LANES,
    Vector,
    load,
    store,
)

STRIDE = 2 * LANES  # the pixels of a vector of 2x2 blocks; every row has a multiple of this many
MARGIN = LANES  # floats on each side of a ring's row, for filters to reach into
RING_ROWS = 8
# Added to every sample. Grey or black would decay into denormal numbers, which are slow on many CPUs.
NOT_QUITE_ZERO = 1e-6

# Without Numba's runtime, a slice costs no atomic reference count. Nothing here may allocate.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel = njit(**OPTIONS, no_cpython_wrapper=True)  # only other kernels can call these
inlined = njit(**OPTIONS, no_cpython_wrapper=True, forceinline=True)


class Plane(NamedTuple):
    """All that the sweep needs for one band of a plane's rows, which it takes for a plane of its own."""

    width: int
    height: int
    top_row: int  # in the frame's plane, where it is a multiple of four
    frame_height: int
    codes: ndarray  # the input, with its edges repeated to an even height and a multiple of STRIDE
    result: ndarray
    zero: float32
    span: float32
    largest: float32  # code
    rounding: ndarray  # see `reference.rounding`
    estimate: ndarray  # the past, as in `reference.Past`; empty for no denoising
    uncertainty: ndarray
    denoising: ndarray  # the fields of `noise.Denoising`, flat
    blocks: ndarray  # (BLOCK_RINGS, RING_ROWS, blocks and margins)
    pixels: ndarray  # (RING_ROWS, pixels and margins): the input of the fine filter
    clean: ndarray  # one row


@inlined
def read(plane: Plane, row: int, x: int) -> Vector:
    return load(plane.codes[row], x) * (1 / plane.span) + (NOT_QUITE_ZERO - plane.zero / plane.span)


@inlined
def write(plane: Plane, row: int, x: int, values: Vector) -> None:
    codes = values * plane.span + (load(plane.rounding[row % 4], 0) + plane.zero)
    store(plane.result[row], x, min(codes, plane.largest))
