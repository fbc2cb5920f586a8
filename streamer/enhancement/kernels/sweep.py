"""The sweep itself, which applies the tone grid to each row as it comes clean."""

from numpy import array, float32, ndarray

from streamer.enhancement import grid
from streamer.enhancement.kernels.denoising import LAG, clean_row
from streamer.enhancement.kernels.plane import OPTIONS, Plane, inlined, kernel, write
from streamer.enhancement.kernels.vectors import (
    LANES,
    evens,
    greatest_lane,
    lane_numbers,
    least_lane,
    load,
    store,
)
from streamer.system.compiling import compiled

KNOTS = array(grid.KNOTS, float32)


@compiled(**OPTIONS)
def sweep(
    luma: Plane,
    cb: Plane,
    cr: Plane,
    first_row: int,
    end_row: int,
    hinges: ndarray,
    chroma_weights: tuple[float, ...],
    faint_chroma: float32,
    nodes: ndarray,
    lines: ndarray,
) -> None:
    """Denoise a band, and write luma's rows from `first_row` to `end_row`, and their chroma, through a grid.

    `nodes` (columns, LANES) and `lines` (4, pixels and a margin) are scratch.
    """
    row_step = 1 if cb.height == luma.height else 2
    lit, guide, lit_guide, gains = lines[0], lines[1], lines[2], lines[3]
    for row in range(-2 * LAG, 0):
        clean_row(luma, row)
        clean_row(cb, row)
        clean_row(cr, row)

    for row in range(luma.height):
        clean_row(luma, row)
        chroma_row, is_first = row // row_step, row % row_step == 0
        if is_first:
            clean_row(cb, chroma_row)
            clean_row(cr, chroma_row)
        if not first_row <= row < end_row:
            continue

        _read_grid(hinges[0], row, luma, nodes, luma.clean, lit)
        for x in range(0, luma.width, LANES):
            write(luma, row, x, load(lit, x))
        _pool(luma.clean, luma.width, guide, cb.width, is_first)
        _pool(lit, luma.width, lit_guide, cb.width, is_first)
        if (row + 1) % row_step == 0 or row == luma.height - 1:
            _read_grid(hinges[1], chroma_row, cb, nodes, guide, gains)
            _colour(cb, cr, chroma_row, gains, guide, lit_guide, chroma_weights, faint_chroma)


@kernel
def _read_grid(
    hinges: ndarray, row: int, plane: Plane, nodes: ndarray, luma: ndarray, values: ndarray
) -> None:
    """`luma + grid.read(luma)` for one row. `hinges` is (rows, columns, LANES): the knots, then zeros."""
    position = (plane.top_row + row) * (len(hinges) - 1) / max(plane.frame_height - 1, 1)
    upper = min(int(position), len(hinges) - 2)
    for node in range(len(nodes)):
        start = load(hinges[upper, node], 0)
        store(nodes[node], 0, start + (load(hinges[upper + 1, node], 0) - start) * (position - upper))

    cells, last = len(nodes) - 1, max(plane.width - 1, 1)
    step = float32(cells / last)
    for cell in range(cells):
        begin = -(-cell * last // cells)
        end = plane.width if cell == cells - 1 else -(-(cell + 1) * last // cells)
        first, final = _knots_in_reach(luma, begin, end)
        left, right = nodes[cell], nodes[cell + 1]
        left_base, left_slope = _beyond_reach(left, first, final)
        right_base, right_slope = _beyond_reach(right, first, final)
        share = lane_numbers() * step + (begin * cells / last - cell)
        for x in range(begin, end, LANES):  # the next cell writes over what runs past the end
            level = load(luma, x)
            reached = min(max(level, 0), KNOTS[final])
            at_left, at_right = left_base + left_slope * reached, right_base + right_slope * reached
            for knot in range(final - 1, first - 1, -1):
                reached = min(reached, KNOTS[knot])
                at_left, at_right = at_left + left[knot] * reached, at_right + right[knot] * reached
            store(values, x, level + at_left + (at_right - at_left) * share)
            share = share + float32(LANES) * step


@inlined
def _knots_in_reach(luma: ndarray, begin: int, end: int) -> tuple[int, int]:
    """The first knots above the darkest and the brightest pixel. A cell seldom spans more than a few.

    Lanes past `end` hold other pixels or padding, which can only widen the answer.
    """
    lows = highs = load(luma, begin)
    for x in range(begin + LANES, end, LANES):
        lows, highs = min(lows, load(luma, x)), max(highs, load(luma, x))
    darkest, brightest, first, final = least_lane(lows), greatest_lane(highs), 1, 1
    for knot in range(1, len(KNOTS) - 1):
        first, final = first + (KNOTS[knot] < darkest), final + (KNOTS[knot] < brightest)
    return first, final


@inlined
def _beyond_reach(hinges: ndarray, first: int, final: int) -> tuple[float32, float32]:
    """The hinges below a cell's pixels add up to a constant, and those above them to a slope."""
    base, slope = hinges[0], float32(0)
    for knot in range(1, len(KNOTS)):
        base += hinges[knot] * KNOTS[knot] * float32(knot < first)
        slope += hinges[knot] * float32(knot >= final)
    return base, slope


@kernel
def _pool(line: ndarray, width: int, peaks: ndarray, chroma_width: int, is_first: bool) -> None:
    """Keep in `peaks` the brightest of the pixels that share each chroma sample."""
    line[width] = line[width - 1]
    for x in range(0, chroma_width, LANES):
        if chroma_width == width:
            peak = load(line, x)
        else:
            first = max(load(line, 2 * x), load(line, 2 * x + 1))
            peak = evens(first, max(load(line, 2 * x + LANES), load(line, 2 * x + LANES + 1)))
        store(peaks, x, peak if is_first else max(peak, load(peaks, x)))


@kernel
def _colour(
    cb: Plane,
    cr: Plane,
    row: int,
    gains: ndarray,
    dark: ndarray,
    lit: ndarray,
    chroma_weights: tuple[float, ...],
    faint_chroma: float32,
) -> None:
    red, green_cb, green_cr, blue = chroma_weights
    for x in range(0, cb.width, LANES):
        u, v, guide = load(cb.clean, x), load(cr.clean, x), load(dark, x)
        excess = max(max(red * v, blue * u), green_cb * u + green_cr * v)
        vividness = u * u + v * v + 1e-12
        # `_read_grid` adds its input, as luma needs.
        gain = 1 + (load(gains, x) - guide) * vividness / (vividness + faint_chroma * faint_chroma)
        gain = min(gain, max(max(guide + excess, 1) - load(lit, x), 0) / (excess + 1e-9))
        write(cb, row, x, u * gain)
        write(cr, row, x, v * gain)
