"""The restorer's measures of each block, and the network that turns them into controls."""

from numpy import ndarray

from streamer.enhancement.backends.kernels.layout import STATISTICS, Band, Steering, inlined, kernel
from streamer.enhancement.backends.kernels.rows import at, pair_sums, put, repeat_edges
from streamer.enhancement.backends.kernels.vectors import (
    LANES,
    Vector,
    in_ring,
    spread,
    swap_fours,
    swap_ones,
    swap_twos,
)
from streamer.models.noise_profile import BLOCK, CONTROLS, DRIFT_PACE, LEAST_CAUTION, MEASURES, MOST_KEPT

CHANGE, UNREST, DETAIL, OLD_DETAIL, LEVEL, FRAMES, CB, CR, CB_CHANGE, CR_CHANGE = range(STATISTICS)
LUMA_KEPT, CHROMA_KEPT, FINE_LUMA, _, _, FINE_CHROMA, _, CAUTION = range(CONTROLS)


@kernel
def measure(band: Band, row: int) -> None:
    """The statistics of one row of blocks."""
    luma, lines = band.planes[0], band.lines
    now, past = luma.current[row % 2 * BLOCK :], luma.levels[0][row * BLOCK :]
    for x in range(0, luma.width, LANES):  # first down each column of a block
        total = old_total = unrest = detail = old_detail = spread(0)
        for y in range(BLOCK):
            values, old = at(now[y], x), at(past[y], x)
            total, old_total, unrest = total + values, old_total + old, unrest + abs(values - old)
        level, old_level = _block_means(total), _block_means(old_total)
        for y in range(0, BLOCK, 2):
            detail, old_detail = (
                detail + abs(at(now[y], x) - level),
                old_detail + abs(at(past[y], x) - old_level),
            )
        put(lines[CHANGE], x, total - old_total)
        put(lines[UNREST], x, unrest)
        put(lines[DETAIL], x, detail * 2)
        put(lines[OLD_DETAIL], x, old_detail * 2)
        put(lines[LEVEL], x, total)
    for index in range(2):
        chroma = band.planes[1 + index]
        now, past = chroma.current[row % 2 * chroma.block :], chroma.levels[0][row * chroma.block :]
        for x in range(0, chroma.width, LANES):
            total = old_total = spread(0)
            for y in range(BLOCK // 2):
                total, old_total = total + at(now[y], x), old_total + at(past[y], x)
            put(lines[CB + index], x, total)
            put(lines[CB_CHANGE + index], x, total - old_total)

    own, across, blocks = (
        in_ring(band.statistics[0], row),
        in_ring(band.statistics[1], row),
        luma.width // BLOCK,
    )
    for index in range(STATISTICS):
        line, side = (
            (band.frames[row], 1) if index == FRAMES else (lines[index], BLOCK // (1 + (index > FRAMES)))
        )
        _across_blocks(line, side, own[index], blocks)
        line = own[index]
        repeat_edges(line, blocks)
        for x in range(0, blocks, LANES):
            put(across[index], x, at(line, x - 1) + at(line, x) + at(line, x + 1))


@kernel
def steer(band: Band, steering: Steering, row: int) -> None:
    """The controls of one row of blocks. The row below must have been measured."""
    own, across, around = in_ring(band.statistics[0], row), band.statistics[1], band.lines
    above, below = in_ring(across, max(row - 1, 0)), in_ring(across, min(row + 1, len(band.frames) - 1))
    level, blocks = in_ring(across, row), band.planes[0].width // BLOCK
    for index in range(STATISTICS):
        for x in range(0, blocks, LANES):
            put(around[index], x, (at(above[index], x) + at(level[index], x) + at(below[index], x)) * (1 / 9))

    controls, drifts, frames = in_ring(band.controls, row), band.drift[row], band.frames[row]
    knees, biases, inward, outward = steering.knees, steering.biases, steering.inward, steering.outward
    for x in range(0, blocks, LANES):
        change = at(own[CHANGE], x)
        drift = at(drifts, x) * (1 - DRIFT_PACE) + (change * DRIFT_PACE + 1e-12)  # never denormal
        put(drifts, x, drift)
        colour = abs(at(own[CB], x) - at(around[CB], x)) + abs(at(own[CR], x) - at(around[CR], x))
        colour_change = abs(at(own[CB_CHANGE], x) + 2 * at(around[CB_CHANGE], x))
        colour_change += abs(at(own[CR_CHANGE], x) + 2 * at(around[CR_CHANGE], x))
        measures = (
            _squashed(change, knees[0]),
            _squashed(at(own[UNREST], x), knees[1]),
            _squashed(at(own[DETAIL], x), knees[2]),
            _squashed(at(own[OLD_DETAIL], x), knees[3]),
            _squashed(at(around[CHANGE], x), knees[4]),
            _squashed(at(around[UNREST], x), knees[5]),
            _squashed(at(around[DETAIL], x), knees[6]),
            _squashed(at(around[OLD_DETAIL], x), knees[7]),
            _squashed(drift, knees[8]),
            _squashed(at(own[LEVEL], x) - at(around[LEVEL], x), knees[9]),
            _squashed(change - at(around[CHANGE], x), knees[10]),
            _squashed(colour, knees[11]),
            _squashed(colour_change, knees[12]),
            _squashed(at(own[LEVEL], x), knees[13]),
            _squashed(at(own[FRAMES], x), knees[14]),
            _squashed(at(around[FRAMES], x), knees[15]),
        )
        zero = spread(0)
        totals = _plus((zero, zero, zero, zero, zero, zero, zero, zero), steering.control_biases, spread(1))
        for unit in range(len(biases)):
            even, odd = spread(biases[unit]), zero  # two chains, which do not wait for each other
            for index in range(0, MEASURES, 2):
                even += measures[index] * inward[unit, index]
                odd += measures[index + 1] * inward[unit, index + 1]
            totals = _plus(totals, outward[unit], max(even + odd, 0))
        for index in range(CONTROLS):
            put(controls[index], x, min(max(totals[index], 0), 1))
        caution = at(controls[CAUTION], x) + LEAST_CAUTION
        put(controls[CAUTION], x, 1 / caution)  # it divides a tolerance's square: see `rows.within`
        for index in range(FINE_LUMA, FINE_CHROMA):
            put(controls[index], x, at(controls[index], x) * caution)
        put(frames, x, 1 + MOST_KEPT * at(controls[LUMA_KEPT], x) * at(frames, x))


@inlined
def _across_blocks(column_sums: ndarray, side: int, means: ndarray, blocks: int) -> None:
    """The columns are used up."""
    left = side
    while left > 1:
        left //= 2
        for x in range(0, blocks * left, LANES):
            put(column_sums, x, pair_sums(at(column_sums, 2 * x), at(column_sums, 2 * x + LANES)))
    for x in range(0, blocks, LANES):
        put(means, x, at(column_sums, x) * (1 / side**2))


@inlined
def _block_means(column_sums: Vector) -> Vector:
    """In all eight of each block's lanes."""
    pairs = column_sums + swap_ones(column_sums, column_sums)
    fours = pairs + swap_twos(pairs, pairs)
    return (fours + swap_fours(fours, fours)) * (1 / BLOCK**2)


@inlined
def _squashed(values: Vector, knee: float) -> Vector:
    return abs(values) / (abs(values) + knee)


@inlined
def _plus(totals: tuple[Vector, ...], weights: ndarray, values: Vector) -> tuple[Vector, ...]:
    """Spelled out, so that the totals stay in registers."""
    a, b, c, d, e, f, g, h = totals
    a, b, c, d = (
        a + weights[0] * values,
        b + weights[1] * values,
        c + weights[2] * values,
        d + weights[3] * values,
    )
    e, f, g, h = (
        e + weights[4] * values,
        f + weights[5] * values,
        g + weights[6] * values,
        h + weights[7] * values,
    )
    return a, b, c, d, e, f, g, h
