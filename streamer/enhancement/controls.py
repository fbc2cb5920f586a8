"""A viewer's controls, as changes to a tone."""

import numpy as np

from streamer.models.tone import Tone
from streamer.settings import Controls

LOG_GAIN_PER_STOP = 0.55  # for a middle tone: shadows move further, and white stays
WARM = np.array([-0.16, 0.12], np.float32)  # Cb and Cr over luma, from daylight towards a tungsten lamp
LIT_ODDS = 0.85  # a relit picture's middle tone, over its distance from white


def weakened(packed: np.ndarray, controls: Controls) -> np.ndarray:
    """As much of the automatic tone as is wanted. Its middle tones are a blend of the input's and its own."""
    strength, lifts = controls.strength, np.expm1(Tone.unpacked(packed).gain)
    tone = Tone.unpacked(packed := packed * strength)
    tone.gain[:] = np.log1p(strength * lifts / (1 + (1 - strength) * LIT_ODDS * lifts / (1 + abs(lifts))))
    if controls.white_balance == "off":
        tone.cast[:] = 0
    return packed


def is_neutral(controls: Controls) -> bool:
    """Whether `adjusted` would change nothing."""
    return (controls.exposure, controls.saturation, controls.warmth) == (0, 1, 0)


def adjusted(packed: np.ndarray, controls: Controls) -> np.ndarray:
    tone = Tone.unpacked(packed := packed.copy())
    tone.gain[:] += LOG_GAIN_PER_STOP * controls.exposure
    tone.saturation[:] = (1 + tone.saturation) * controls.saturation - 1
    tone.cast[:] -= WARM * controls.warmth
    return packed
