"""Tone mapping of PQ and HLG video (ITU-R BT.2100) to standard-range BT.709.

swscale can do this too, but takes seconds to start and works through a coarse 3D table. Here every
curve is finely sampled where dark footage lives.
"""

from dataclasses import replace
from functools import cache

import numba
import numpy as np

from streamer.media.formats import PQ
from streamer.media.frame import BT709, BT2020, UNSPECIFIED, Colour, Frame
from streamer.system.compiling import compiled

WHITE_NITS = 300  # the unit of light below: above paper white (203), to leave room for skies and lamps
HLG_PEAK = 1000 / WHITE_NITS
KNEE = 0.35  # light up to here is kept as it is, and the rest is eased in under standard white
STEPS = 4095

SDR = Colour(BT709, bits=12, primaries=BT709, transfer=BT709)
DISPLAY_P3 = 12
TO_BT709_PRIMARIES = {
    BT2020: [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]],
    DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]],
}


def tone_mapped(frame: Frame) -> Frame:
    colour = frame.colour
    primaries = BT2020 if colour.primaries == UNSPECIFIED else colour.primaries
    y, cb, cr = (np.empty(plane.shape, np.uint16) for plane in frame.planes)
    _map(
        tuple(np.ascontiguousarray(plane, np.uint16) for plane in frame.planes),
        (y, cb, cr),
        frame.chroma_steps,
        np.array([colour.zeros, SDR.zeros], np.float32),
        np.array(
            [
                colour.to_rgb / colour.spans,
                TO_BT709_PRIMARIES.get(primaries, np.eye(3)),
                SDR.from_rgb * np.array(SDR.spans)[:, None],
            ],
            np.float32,
        ),
        _curves(colour.transfer),
    )
    return replace(frame, planes=(y, cb, cr), colour=SDR)


@cache
def _curves(transfer: int) -> np.ndarray:
    """Light by signal; the display's gain by the root of luminance; the SDR signal by the root of light."""
    x = np.linspace(0, 1, STEPS + 1)
    if transfer == PQ:
        root = x ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        gain = np.full_like(x, 10000 / WHITE_NITS)
    else:
        light = np.where(x <= 0.5, x**2 / 3, (np.exp((x - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        gain = HLG_PEAK * (x**2) ** 0.2
    return np.array([light, gain, (x**2) ** (1 / 2.4)], np.float32)


@numba.njit(inline="always", fastmath=True)
def _times(matrix: np.ndarray, a: float, b: float, c: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * a + matrix[0, 1] * b + matrix[0, 2] * c,
        matrix[1, 0] * a + matrix[1, 1] * b + matrix[1, 2] * c,
        matrix[2, 0] * a + matrix[2, 1] * b + matrix[2, 2] * c,
    )


@numba.njit(inline="always", fastmath=True)
def _at(curve: np.ndarray, x: float) -> float:
    place = min(max(x, 0.0), 0.999999) * STEPS
    index = int(place)
    return curve[index] + (curve[index + 1] - curve[index]) * (place - index)


@compiled(fastmath=True, error_model="numpy")
def _map(
    source: tuple[np.ndarray, ...],
    result: tuple[np.ndarray, ...],
    chroma_steps: tuple[int, int],
    zeros: np.ndarray,
    matrices: np.ndarray,
    curves: np.ndarray,
) -> None:
    to_rgb, to_primaries, from_rgb = matrices[0], matrices[1], matrices[2]
    light, gain, signal = curves[0], curves[1], curves[2]
    (height, width), (down, across) = source[0].shape, chroma_steps
    for row in range(source[1].shape[0]):
        for column in range(source[1].shape[1]):
            cb, cr = source[1][row, column] - zeros[0, 1], source[2][row, column] - zeros[0, 2]
            cb_sum, cr_sum, count = 0.0, 0.0, 0
            for i in range(row * down, min((row + 1) * down, height)):
                for j in range(column * across, min((column + 1) * across, width)):
                    r, g, b = _times(to_rgb, source[0][i, j] - zeros[0, 0], cb, cr)
                    r, g, b = _at(light, r), _at(light, g), _at(light, b)
                    scale = _at(gain, np.sqrt(0.2627 * r + 0.678 * g + 0.0593 * b))
                    r, g, b = _times(to_primaries, r, g, b)
                    peak = scale * max(r, g, b)
                    if peak > KNEE:  # one factor for all three channels, which keeps the hue
                        scale *= (1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)) / peak
                    r = _at(signal, np.sqrt(max(r * scale, 0.0)))
                    g = _at(signal, np.sqrt(max(g * scale, 0.0)))
                    b = _at(signal, np.sqrt(max(b * scale, 0.0)))
                    y, blue, red = _times(from_rgb, r, g, b)
                    result[0][i, j] = y + zeros[1, 0] + 0.5
                    cb_sum, cr_sum, count = cb_sum + blue, cr_sum + red, count + 1
            result[1][row, column] = cb_sum / count + zeros[1, 1] + 0.5
            result[2][row, column] = cr_sum / count + zeros[1, 2] + 0.5
