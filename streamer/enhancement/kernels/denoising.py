"""`reference.clean`, a row at a time."""

from numba import njit
from numpy import ndarray

from streamer.enhancement import noise
from streamer.enhancement.kernels.plane import MARGIN, RING_ROWS, STRIDE, Plane, inlined, kernel, read
from streamer.enhancement.kernels.vectors import (
    LANES,
    Vector,
    evens,
    load,
    odds,
    prefetch,
    spread,
    store,
    zip_high,
    zip_low,
)

VARIANCE, FIXED_VARIANCE, DRIFT, FINE, COARSE = range(5)  # places in `Plane.denoising`
# The rings of block rows. MEANS is followed by what each coarse filter makes of it.
CHANGES, ENERGIES, SQUARES, FLATNESS, MEANS = range(5)
BLOCK_RINGS = MEANS + len(noise.SPACINGS)
LAG = 2 + sum(noise.SPACINGS)  # the most block rows between one being read and being clean

Rows = tuple[ndarray, ndarray, ndarray]  # above, middle and below


@kernel
def clean_row(plane: Plane, row: int) -> None:
    """Leave `row` in `plane.clean`. At each even row, every filter moves down by one row of blocks."""
    if not plane.estimate.size:
        if row >= 0:
            for x in range(0, plane.width, LANES):
                store(plane.clean, x, read(plane, row, x))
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
        a = read(plane, row, x) - load(upper, x)
        b = read(plane, row, x + LANES) - load(upper, x + LANES)
        c = read(plane, row + 1, x) - load(lower, x)
        d = read(plane, row + 1, x + LANES) - load(lower, x + LANES)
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
    estimate = estimate + gain * (read(plane, row, x) - estimate)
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
