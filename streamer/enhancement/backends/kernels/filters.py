"""The restorer's filters, over time and over a pyramid."""

from numpy import float32, ndarray

from streamer.enhancement.backends.kernels.layout import LOOKAHEAD, UNSTEERED, Plane, inlined, kernel
from streamer.enhancement.backends.kernels.rows import at, beside, pool, put, repeat_edges, stretch, within
from streamer.enhancement.backends.kernels.steering import (
    CAUTION,
    CHROMA_KEPT,
    FINE_CHROMA,
    FINE_LUMA,
    LUMA_KEPT,
)
from streamer.enhancement.backends.kernels.vectors import LANES, in_ring, prefetch, zip_high, zip_low
from streamer.models.noise_profile import BLOCK, LEVELS, MOST_KEPT


@kernel
def remember(plane: Plane, controls: ndarray, square: float32, block_row: int, shares: ndarray) -> None:
    """Blend a row of blocks into the average over time, and down the pyramid. `shares` is scratch."""
    kept = in_ring(controls, block_row)[LUMA_KEPT if plane.block == BLOCK else CHROMA_KEPT]
    stretch(kept, plane.block, float32(MOST_KEPT) / square, shares, plane.width)
    for y in range(block_row * plane.block, (block_row + 1) * plane.block):
        now, past = in_ring(plane.current, y), plane.levels[0][y]
        for x in range(0, plane.width, LANES):
            values = at(now, x)
            put(past, x, values - at(shares, x) * within(values - at(past, x), square))
        for level in range(1, LEVELS):
            if (y + 1) % (1 << level):
                break
            finer, row = plane.levels[level - 1], y >> level
            result = in_ring(plane.levels[level], row)
            pool(in_ring(finer, 2 * row), in_ring(finer, 2 * row + 1), 2, result, plane.width >> level)


@inlined
def smooth(plane: Plane, controls: ndarray, squares: ndarray, y: int, result: ndarray) -> None:
    """Row `y`, after all that it needs of the coarser levels. Rows must be asked for in order."""
    for level in range(LEVELS - 1, -1, -1):
        height, block, last = plane.height >> level, max(plane.block >> level, 1), y
        for _ in range(level):
            last = last // 2 + 1
        for row in range(plane.smoothed[level] if y else 0, min(last + 1, height)):
            for ahead in range(row + 1 if row else 0, min(row + 2, height)):
                _correct(plane, level, ahead)
            if row % block == 0:
                _stretch_controls(plane, level, in_ring(controls, row // block), block, squares[1 + level])
            _smooth_row(plane, level, row, in_ring(plane.levels[level], row) if level else result)
            plane.smoothed[level] = row + 1


@inlined
def _correct(plane: Plane, level: int, y: int) -> None:
    """Add the next level's correction to a row, enlarged bilinearly."""
    source, result = in_ring(plane.levels[level], y), in_ring(plane.windows[level], y)
    corrections, last = plane.levels[level + 1], (plane.height >> level + 1) - 1
    near, far = in_ring(corrections, y // 2), in_ring(corrections, min(max(y // 2 + y % 2 * 2 - 1, 0), last))
    width = plane.width >> level
    for x in range(0, width // 2, LANES):
        left, own = at(near, x - 1) * 3 + at(far, x - 1), at(near, x) * 3 + at(far, x)
        even, odd = own * 3 + left, own * 3 + (at(near, x + 1) * 3 + at(far, x + 1))
        put(result, 2 * x, at(source, 2 * x) + zip_low(even, odd) * (1 / 16))
        put(result, 2 * x + LANES, at(source, 2 * x + LANES) + zip_high(even, odd) * (1 / 16))
    repeat_edges(result, width)


@inlined
def _stretch_controls(plane: Plane, level: int, controls: ndarray, block: int, square: float32) -> None:
    is_luma, width = plane.block == BLOCK, plane.width >> level
    strength = (FINE_LUMA if is_luma else FINE_CHROMA) + level
    is_steered = strength < (FINE_CHROMA if is_luma else CAUTION)
    strengths, squares = plane.controls[level, 0], plane.controls[level, 1]
    stretch(controls[strength if is_steered else UNSTEERED], block, float32(1 / 9) / square, strengths, width)
    stretch(controls[CAUTION if is_steered and is_luma else UNSTEERED], block, square, squares, width)


@inlined
def _smooth_row(plane: Plane, level: int, y: int, result: ndarray) -> None:
    """Beyond the first level, `result` is the level's own row, and becomes its correction."""
    window, width, last = plane.windows[level], plane.width >> level, (plane.height >> level) - 1
    above, middle, below = (
        in_ring(window, max(y - 1, 0)),
        in_ring(window, y),
        in_ring(window, min(y + 1, last)),
    )
    strengths, squares = plane.controls[level, 0], plane.controls[level, 1]
    coming = in_ring(plane.levels[0], (y << level) + (LOOKAHEAD // BLOCK + 2) * plane.block)
    next_source = in_ring(plane.levels[level], y + 2)
    for x in range(0, width, LANES):
        prefetch(coming, x)  # this loop has the time to wait for memory
        prefetch(next_source, x)
        values, square = at(middle, x), at(squares, x)
        left, right = beside(middle, x)
        above_left, above_right = beside(above, x)
        below_left, below_right = beside(below, x)
        straight = within(left + right - 2 * values, square)
        straight += within(at(above, x) + at(below, x) - 2 * values, square)
        slanted = within(above_left + below_right - 2 * values, square)
        slanted += within(above_right + below_left - 2 * values, square)
        values += (straight + slanted) * at(strengths, x)
        put(result, x, values - at(result, x) if level else values)
    repeat_edges(result, width)
