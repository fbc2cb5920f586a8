"""Applying a tone to rows."""

from numpy import float32, ndarray

from streamer.enhancement.backends.kernels.layout import Relighting, inlined
from streamer.enhancement.backends.kernels.rows import at, pooled, put
from streamer.enhancement.backends.kernels.vectors import LANES, Vector, load, spread
from streamer.models.tone import CEILING, DEGREE, KNEE, NEARLY_BLACK


@inlined
def relight_luma(tone: Relighting, height: float, width: int, luma: ndarray, lit: ndarray) -> None:
    """`height` is the row's place in the frame, from 0 to 1."""
    place = min(height, 1) * (len(tone.gains) - 1)
    node = min(int(place), len(tone.gains) - 2)
    upper, lower, share = tone.gains[node], tone.gains[node + 1], float32(place - node)
    black, curve = tone.numbers[0], tone.curve
    for x in range(0, width, LANES):
        dark = _above_black(at(luma, x), black)
        gained = dark * _lerp(load(upper, x), load(lower, x), share)
        centred = gained / (1 - dark + gained) - 0.5
        # Even and odd powers apart, so that neither waits for the other.
        square, even, odd = centred * centred, spread(curve[DEGREE]), spread(0)
        for power in range(DEGREE - 2, -1, -2):
            even, odd = even * square + curve[power], odd * square + curve[power + 1]
        put(lit, x, _rolled_off(even + odd * centred, dark))


@inlined
def relight_chroma(
    tone: Relighting, width: int, column_step: int, luma: ndarray, lit: ndarray, cb: ndarray, cr: ndarray
) -> None:
    """In place. `luma` and `lit` are the one or two rows that share this chroma."""
    black, cb_tint, cr_tint, cb_cast, cr_cast, coring, shadows, middle, highlights = tone.numbers
    red, green_cb, green_cr, blue = tone.chroma_weights
    for x in range(0, width, LANES):
        before = pooled(luma[0], luma[len(luma) - 1], x, column_step)
        after = pooled(lit[0], lit[len(lit) - 1], x, column_step)
        dark = _above_black(before, black)
        tinted, grey = min(max(before * (1 / (black + NEARLY_BLACK)), 0), 1), dark * (1 - dark)
        u, v = at(cb, x) - cb_tint * tinted - cb_cast * grey, at(cr, x) - cr_tint * tinted - cr_cast * grey
        vividness = u * u + v * v + 1e-12
        gain = (after + NEARLY_BLACK) * vividness / ((dark + NEARLY_BLACK) * (vividness + coring * coring))
        gain *= 1 + _lerp(_lerp(shadows, middle, after), _lerp(middle, highlights, after), after)
        excess = max(max(red * v, blue * u), green_cb * u + green_cr * v)
        gain = min(gain, max(max(dark + excess, 1) - after, 0) / (excess + 1e-5))
        put(cb, x, u * gain)
        put(cr, x, v * gain)


@inlined
def _above_black(luma: Vector, black: float32) -> Vector:
    return min(max(luma * (1 / (1 - black)) - black / (1 - black), 0), 1)


@inlined
def _rolled_off(lit: Vector, dark: Vector) -> Vector:
    room = 1 - dark
    lit = min(lit, dark + (2 * CEILING - KNEE) * room)
    beyond = max(lit - (dark + KNEE * room), 0)
    return lit - beyond * beyond / (4 * (CEILING - KNEE) * room + 1e-6)


@inlined
def _lerp(start: Vector, end: Vector, share: Vector) -> Vector:
    return start + (end - start) * share
