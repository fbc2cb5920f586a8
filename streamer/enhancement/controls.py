"""A viewer's controls, as changes to a tone. They are exact for its middle grey.

A tone's gain adds to the log odds of a pixel's luma, before the curve.
"""

import math

import numpy as np

from streamer.models.tone import BENDS, DEGREE, DIAGONAL, Tone, lift
from streamer.settings import Controls

MIDDLE_GREY = 0.45
LOG_ODDS_PER_STOP = 0.5  # about twice its light, but it never reaches white
WARM = np.array([-0.16, 0.12], np.float32)  # Cb and Cr over luma, from daylight towards a tungsten lamp
_LEVELS = np.linspace(1e-4, 1 - 1e-4, 129)
_POWERS = (_LEVELS[:, None] - 0.5) ** np.arange(DEGREE + 1)


def weakened(packed: np.ndarray, controls: Controls) -> np.ndarray:
    """As much of the automatic tone as is wanted: a blend of the input and its own result."""
    if (controls.strength, controls.white_balance) == (1, "auto"):
        return packed
    whole, tone = Tone.unpacked(packed), Tone.unpacked(packed := packed * controls.strength)
    log_odds = _log_odds_giving(MIDDLE_GREY, whole) - whole.gain
    dark = 1 / (1 + np.exp(-log_odds))
    tone.gain[:] = _log_odds_giving(dark + controls.strength * (MIDDLE_GREY - dark), tone) - log_odds
    if controls.white_balance == "off":
        tone.cast[:] = 0
    return packed


def is_neutral(controls: Controls) -> bool:
    """Whether `adjusted` would change nothing."""
    return (controls.exposure, controls.saturation, controls.warmth) == (0, 1, 0)


def adjusted(packed: np.ndarray, controls: Controls) -> np.ndarray:
    if is_neutral(controls):
        return packed
    tone = Tone.unpacked(packed := packed.copy())
    exposed = lift(MIDDLE_GREY, math.exp(LOG_ODDS_PER_STOP * controls.exposure))
    tone.gain[:] += _log_odds_giving(exposed, tone) - _log_odds_giving(MIDDLE_GREY, tone)
    tone.saturation[:] = (1 + tone.saturation) * controls.saturation - 1
    tone.cast[:] -= WARM * controls.warmth
    return packed


def _log_odds_giving(lit: float | np.ndarray, tone: Tone[np.ndarray]) -> np.ndarray:
    """Of the luma that the tone's curve takes to `lit`."""
    luma = np.asarray(np.interp(lit, _POWERS @ (tone.curve @ BENDS + DIAGONAL), _LEVELS))
    return np.log(luma / (1 - luma))
