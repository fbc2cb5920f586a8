"""How much light a recording bears before a codec's errors show."""

import cv2
import numpy as np

from streamer.media.frame import Colour, Frame
from streamer.models.tone import CODE, NEARLY_BLACK
from streamer.models.training.simulation.scenes import LUMA

BEARABLE = 16 * CODE  # once enlarged
FLAT = 0.7  # the share of pixels that equal their neighbour, when no noise is left


def damage_of(frame: Frame, errors: np.ndarray) -> float:
    """The size of those errors, in luma and chroma together, that the restorer cannot remove.

    They are broad, and lie where the codec has flattened the noise. Noise that is left averages them away.
    """
    broad = cv2.resize(errors, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    flatness = min(np.mean(np.diff(frame.planes[0]) == 0) / FLAT, 1)
    return float(np.abs(broad @ Colour().from_rgb.T).sum(axis=2).mean() * flatness**2)


def affordable(target: np.ndarray, recorded: np.ndarray, damage: float) -> np.ndarray:
    """`target`, dimmed wherever its gain would enlarge the damage beyond what a viewer bears."""
    wanted, had = (cv2.blur(each @ LUMA, (15, 15)).clip(min=0) + NEARLY_BLACK for each in (target, recorded))
    excess = wanted / had * np.float32(damage / BEARABLE)
    return target * ((1 + excess**4) ** -0.25)[..., None]
