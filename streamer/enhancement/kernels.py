"""The full-size pass for CPUs: `reference`, fused into one sweep down the planes.

Rows move through small rings that stay in the cache, so each byte of the frame is fetched once and
written once. The kernels are serial and release the GIL; Numba's default thread pool aborts when two
feeds use it at once.

Numba's cache does not notice a change to another file, such as to a constant: touch this one.
"""

from typing import NamedTuple

from numba import njit
from numpy import array, float32, ndarray

from streamer.compiling import compiled
from streamer.enhancement import grid, noise
from streamer.enhancement.vectors import (
    LANES,
    Vector,
    evens,
    greatest_lane,
    lane_numbers,
    least_lane,
    load,
    odds,
    prefetch,
    spread,
    store,
    zip_high,
    zip_low,
)

STRIDE = 2 * LANES  # the pixels of a vector of 2x2 blocks; every row has a multiple of this many
MARGIN = LANES  # floats on each side of a ring's row, for filters to reach into
RING_ROWS = 8
VARIANCE, FIXED_VARIANCE, DRIFT, FINE, COARSE = range(5)  # places in `Plane.denoising`
# The rings of block rows. MEANS is followed by what each coarse filter makes of it.
CHANGES, ENERGIES, SQUARES, FLATNESS, MEANS = range(5)
BLOCK_RINGS = MEANS + len(noise.SPACINGS)
LAG = 2 + sum(noise.SPACINGS)  # the most block rows between one being read and being clean
# Added to every sample. Grey or black would decay into denormal numbers, which are slow on many CPUs.
NOT_QUITE_ZERO = 1e-6
KNOTS = array(grid.KNOTS, float32)

Rows = tuple[ndarray, ndarray, ndarray]  # above, middle and below

# Without Numba's runtime, a slice costs no atomic reference count. Nothing here may allocate.
kernel = compiled(error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
inlined = njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Plane(NamedTuple):
    """All that the sweep needs for one plane."""

    width: int
    height: int
    codes: ndarray  # the input, with its edges repeated to an even height and a multiple of STRIDE
    result: ndarray
    zero: float32
    span: float32
    top: float32  # the largest code
    rounding: ndarray  # see `reference.rounding`
    estimate: ndarray  # the past, as in `reference.Past`; empty for no denoising
    uncertainty: ndarray
    denoising: ndarray  # the fields of `noise.Denoising`, flat
    blocks: ndarray  # (BLOCK_RINGS, RING_ROWS, blocks and margins)
    pixels: ndarray  # (RING_ROWS, pixels and margins): the input of the fine filter
    clean: ndarray  # one row


@kernel
def sweep(
    luma: Plane,
    cb: Plane,
    cr: Plane,
    hinges: ndarray,
    chroma_weights: tuple[float, ...],
    faint_chroma: float32,
    nodes: ndarray,
    lines: ndarray,
) -> None:
    """Denoise and apply a grid. `nodes` (columns, knots) and `lines` (4, pixels and a margin) are scratch."""
    row_step = 1 if cb.height == luma.height else 2
    lit, guide, lit_guide, gains = lines[0], lines[1], lines[2], lines[3]
    for row in range(-2 * LAG, 0):
        _clean_row(luma, row)
        _clean_row(cb, row)
        _clean_row(cr, row)

    for row in range(luma.height):
        _clean_row(luma, row)
        _read_grid(hinges[0], row, luma, nodes, luma.clean, lit)
        for x in range(0, luma.width, LANES):
            _write(luma, row, x, load(lit, x))

        is_first = row % row_step == 0
        _pool(luma.clean, luma.width, guide, cb.width, is_first)
        _pool(lit, luma.width, lit_guide, cb.width, is_first)
        if (row + 1) % row_step == 0 or row == luma.height - 1:
            chroma_row = row // row_step
            _clean_row(cb, chroma_row)
            _clean_row(cr, chroma_row)
            _read_grid(hinges[1], chroma_row, cb, nodes, guide, gains)
            _colour(cb, cr, chroma_row, gains, guide, lit_guide, chroma_weights, faint_chroma)


@kernel
def _clean_row(plane: Plane, row: int) -> None:
    """Leave `row` in `plane.clean`. At each even row, every filter moves down by one row of blocks."""
    if not plane.estimate.size:
        if row >= 0:
            for x in range(0, plane.width, LANES):
                store(plane.clean, x, _read(plane, row, x))
        return
    if row % 2 == 0:
        levels, block_rows = len(plane.denoising) - COARSE, len(plane.uncertainty)
        block_row = row // 2 + 2
        for level in range(levels):
            block_row += noise.SPACINGS[level]
        if 0 <= block_row < block_rows:
            _compare(plane, block_row)
        block_row -= 1
        if 0 <= block_row < block_rows:
            _filter_time(plane, block_row)
        for level in range(levels):
            block_row -= noise.SPACINGS[level]
            if 0 <= block_row < block_rows:
                _filter_coarse(plane, block_row, level, level == levels - 1)
    if row >= 0:
        _filter_fine(plane, row)


@kernel
def _compare(plane: Plane, block_row: int) -> None:
    changes, energies = _ring(plane, CHANGES, block_row), _ring(plane, ENERGIES, block_row)
    row = 2 * block_row
    upper, lower = plane.estimate[row], plane.estimate[row + 1]
    for x in range(0, plane.width, STRIDE):
        a = _read(plane, row, x) - load(upper, x)
        b = _read(plane, row, x + LANES) - load(upper, x + LANES)
        c = _read(plane, row + 1, x) - load(lower, x)
        d = _read(plane, row + 1, x + LANES) - load(lower, x + LANES)
        store(changes, MARGIN + x // 2, _pair_sums(a + c, b + d))
        store(energies, MARGIN + x // 2, _pair_sums(a * a + c * c, b * b + d * d))
    _repeat_edges(changes, (plane.width + 1) // 2)
    _repeat_edges(energies, (plane.width + 1) // 2)


@kernel
def _filter_time(plane: Plane, block_row: int) -> None:
    changes, energies = _rows(plane, CHANGES, block_row, 1), _rows(plane, ENERGIES, block_row, 1)
    means, squares = _ring(plane, MEANS, block_row), _ring(plane, SQUARES, block_row)
    row, uncertainties = 2 * block_row, plane.uncertainty[block_row]
    upper, lower = plane.estimate[row], plane.estimate[row + 1]
    # The sums are of 20 pixels.
    scale, drift = 1 / (20 * plane.denoising[VARIANCE]), plane.denoising[DRIFT]
    for x in range(0, plane.width, STRIDE):
        block = x // 2
        uncertainty, change = load(uncertainties, block), _around(changes, block, 1)[0]
        expected = 1 + uncertainty
        energy = max(_around(energies, block, 1)[0] * scale - noise.ENERGY_MARGIN * expected, 0)
        mean = max(change * change * (scale / 20) - noise.MEAN_MARGIN * expected, 0)
        prior = uncertainty + drift + noise.ENERGY_WEIGHT * energy + noise.MEAN_WEIGHT * mean
        uncertainty = prior / (prior + 1)
        store(uncertainties, block, uncertainty)

        left, right = zip_low(uncertainty, uncertainty), zip_high(uncertainty, uncertainty)
        a, b = _learn(plane, row, upper, x, left), _learn(plane, row, upper, x + LANES, right)
        c, d = _learn(plane, row + 1, lower, x, left), _learn(plane, row + 1, lower, x + LANES, right)
        store(means, MARGIN + block, _pair_sums(a + c, b + d) * 0.25)
        store(squares, block, _pair_sums(a * a + c * c, b * b + d * d))
    _repeat_edges(means, (plane.width + 1) // 2)


@inlined
def _learn(plane: Plane, row: int, estimates: ndarray, x: int, gain: Vector) -> Vector:
    estimate = load(estimates, x)
    estimate = estimate + gain * (_read(plane, row, x) - estimate)
    store(estimates, x, estimate)
    return estimate


@kernel
def _filter_coarse(plane: Plane, block_row: int, level: int, is_last: bool) -> None:
    """The first level also decides for the fine filter, and the last prepares that filter's input."""
    spacing, row = noise.SPACINGS[level], 2 * block_row
    source, squares = _rows(plane, MEANS + level, block_row, spacing), _ring(plane, SQUARES, block_row)
    means, flatness = _ring(plane, MEANS, block_row), _ring(plane, FLATNESS, block_row)
    target = _ring(plane, MEANS + (0 if is_last else level + 1), block_row)
    uncertainties, upper, lower = plane.uncertainty[block_row], plane.estimate[row], plane.estimate[row + 1]
    new_upper, new_lower = plane.pixels[row % RING_ROWS], plane.pixels[(row + 1) % RING_ROWS]
    fixed, moving = (
        plane.denoising[FIXED_VARIANCE],
        plane.denoising[VARIANCE] - plane.denoising[FIXED_VARIANCE],
    )
    fine, coarse = plane.denoising[FINE], plane.denoising[COARSE + level]
    for x in range(0, plane.width, STRIDE):
        block = x // 2
        remaining = load(uncertainties, block) * moving + fixed
        total, energy = _around(source, block, spacing)
        smooth, centre = total * 0.2, load(source[1], MARGIN + block)
        variance = energy * 0.2 - smooth * smooth
        share = _flatness(variance, coarse * remaining)
        value = centre + (smooth - centre) * share
        if level == 0:
            variance = noise.NEIGHBOUR_WEIGHT * variance + (load(squares, block) * 0.25 - centre * centre)
            store(flatness, block, _flatness(variance, fine * remaining))
        if is_last:
            kept = 1 - share * load(flatness, block)
            shift = value - load(means, MARGIN + block) * kept
            for at, scale, offset in (
                (x, zip_low(kept, kept), zip_low(shift, shift)),
                (x + LANES, zip_high(kept, kept), zip_high(shift, shift)),
            ):
                store(new_upper, MARGIN + at, load(upper, at) * scale + offset)
                store(new_lower, MARGIN + at, load(lower, at) * scale + offset)
        else:
            store(target, MARGIN + block, value)
    if is_last:
        _repeat_edges(new_upper, plane.width + plane.width % 2)
        _repeat_edges(new_lower, plane.width + plane.width % 2)
    else:
        _repeat_edges(target, (plane.width + 1) // 2)


@kernel
def _filter_fine(plane: Plane, row: int) -> None:
    above, below = max(row - 1, 0), min(row + 1, len(plane.estimate) - 1)
    rows = plane.pixels[above % RING_ROWS], plane.pixels[row % RING_ROWS], plane.pixels[below % RING_ROWS]
    flatness = _ring(plane, FLATNESS, row // 2)
    # Memory is idle here, so it fetches what the first filters and the result will soon need.
    # These rows may lie past the end, and are never read here.
    ahead = row + 2 * LAG + 2
    codes, estimates, uncertainties = plane.codes[ahead], plane.estimate[ahead], plane.uncertainty[ahead // 2]
    for x in range(0, plane.width, STRIDE):
        prefetch(codes, x)
        prefetch(estimates, x)
        prefetch(estimates, x + LANES)
        prefetch(uncertainties, x // 2)
        prefetch(plane.result[row + 1], x)
        flat = load(flatness, x // 2)
        for at, share in ((x, zip_low(flat, flat)), (x + LANES, zip_high(flat, flat))):
            centre = load(rows[1], MARGIN + at)
            store(plane.clean, at, centre + (_blur(rows, at) * (1 / 16) - centre) * share)


@inlined
def _flatness(variance: Vector, limit: Vector) -> Vector:
    return limit * limit / (variance * variance + limit * limit)


@inlined
def _blur(rows: Rows, x: int) -> Vector:
    """Sixteen times `reference._blur`."""
    x += MARGIN
    left = load(rows[0], x - 1) + 2 * load(rows[1], x - 1) + load(rows[2], x - 1)
    middle = load(rows[0], x) + 2 * load(rows[1], x) + load(rows[2], x)
    right = load(rows[0], x + 1) + 2 * load(rows[1], x + 1) + load(rows[2], x + 1)
    return left + 2 * middle + right


@inlined
def _around(rows: Rows, x: int, spacing: int) -> tuple[Vector, Vector]:
    """Five times `reference._around`, of the samples and of their squares."""
    x += MARGIN
    a, b, c = load(rows[0], x), load(rows[1], x), load(rows[2], x)
    d, e = load(rows[1], x - spacing), load(rows[1], x + spacing)
    return (a + b) + (c + d) + e, a * a + b * b + c * c + d * d + e * e


@inlined
def _pair_sums(first: Vector, second: Vector) -> Vector:
    return evens(first, second) + odds(first, second)


@njit(inline="always")  # a kernel cannot return a slice
def _ring(plane: Plane, ring: int, block_row: int) -> ndarray:
    """Edge rows repeat."""
    return plane.blocks[ring, min(max(block_row, 0), len(plane.uncertainty) - 1) % RING_ROWS]


@njit(inline="always")
def _rows(plane: Plane, ring: int, middle: int, spacing: int) -> Rows:
    return (
        _ring(plane, ring, middle - spacing),
        _ring(plane, ring, middle),
        _ring(plane, ring, middle + spacing),
    )


@inlined
def _repeat_edges(line: ndarray, length: int) -> None:
    store(line, 0, spread(line[MARGIN]))
    store(line, MARGIN + length, spread(line[MARGIN + length - 1]))


@kernel
def _read_grid(
    hinges: ndarray, row: int, plane: Plane, nodes: ndarray, luma: ndarray, values: ndarray
) -> None:
    """`luma + grid.read(luma)` for one row. `hinges` is (rows, columns, LANES): the knots, then zeros."""
    position = row * (len(hinges) - 1) / max(plane.height - 1, 1)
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
        _write(cb, row, x, u * gain)
        _write(cr, row, x, v * gain)


@inlined
def _read(plane: Plane, row: int, x: int) -> Vector:
    return load(plane.codes[row], x) * (1 / plane.span) + (NOT_QUITE_ZERO - plane.zero / plane.span)


@inlined
def _write(plane: Plane, row: int, x: int, values: Vector) -> None:
    codes = values * plane.span + (load(plane.rounding[row % 4], 0) + plane.zero)
    store(plane.result[row], x, min(codes, plane.top))
