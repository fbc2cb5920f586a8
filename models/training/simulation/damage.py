"""How much light a recording bears before a codec's errors show."""

import cv2
import numpy as np

from streamer.media.frame import Colour, Frame
from streamer.models.tone import CODE, NEARLY_BLACK
from streamer.models.training.simulation.codecs import float_planes
from streamer.models.training.simulation.scenes import LUMA

BEARABLE = 21 * CODE  # once enlarged
FLAT = 0.95  # the share of pixels that equal their neighbour, when no noise is left
AROUND = (15, 15)  # pixels
# What stands just out of a flat or clipped black is mostly blocks: of this size, up to this luma.
CRUSHED_ERROR, CRUSHED = 5 * CODE, 6 * CODE
CONSPICUOUS = 0.3  # of a frame. Blocks in a few small shadows matter less than what is hidden there


def flatness(frame: Frame) -> np.ndarray:
    """At each pixel, 1 where a codec has left no noise. Where it has left some, errors average away."""
    luma = frame.planes[0]
    return (cv2.blur((luma == np.roll(luma, 1, axis=1)).astype(np.float32), AROUND) / FLAT).clip(max=1) ** 4


def damage_of(frame: Frame, *errors: np.ndarray) -> np.ndarray:
    """At each pixel, what the restorer cannot remove of the least of these errors, in luma and chroma."""
    luma, flat = float_planes(frame)[0], flatness(frame)
    is_crushed = np.maximum(flat**2, 2 * cv2.blur(flat * (luma <= 0), (45, 45))).clip(max=1)
    crushed = is_crushed * (1 - cv2.blur(luma, (5, 5)) / CRUSHED).clip(0, 1)
    crushing = CRUSHED_ERROR * crushed * min(float(crushed.mean()) / CONSPICUOUS, 1)
    return np.min([_broad_size(each) for each in errors], axis=0) * flat + crushing


def _broad_size(errors: np.ndarray) -> np.ndarray:
    planes = cv2.transform(cv2.blur(errors, (4, 4)), Colour().from_rgb)
    return cv2.blur(np.abs(planes) @ np.ones(3, np.float32), AROUND)


def affordable(target: np.ndarray, recorded: np.ndarray, damage: np.ndarray) -> np.ndarray:
    """`target`, dimmed wherever its gain would enlarge the damage beyond what a viewer bears."""
    wanted, had = (cv2.blur(each @ LUMA, (5, 5)).clip(min=0) + NEARLY_BLACK for each in (target, recorded))
    excess = wanted / had * damage / BEARABLE
    return target / np.sqrt(np.sqrt(1 + np.square(np.square(excess))))[..., None]
