"""The purple veil of a sensor at high gain.

A camera clips its noise at zero, which raises black, and white balance then multiplies the red and blue
of that. Real shadows are hardly ever purple, so this tells a false black from a scene that has none.
"""

import torch
from torch import Tensor

from streamer.models.shrinking import shrink_to

PATCHES = (24, 36)
DARKEST = 0.05  # of the mean: patches count towards black less and less as they get this much brighter
# In 8-bit codes: how far red and blue both stand above green in black, and green's own level.
FAINT_PURPLE, PLAIN_PURPLE = 0.5, 1.4
DEEP_PURPLE = 9  # too much for compression to have made, so it counts where the noise is gone too
HIGHEST_VEIL, LIT = 8, 16
GREY_LEFT = 0.4  # the darkest thing in view is not quite black


def unveil(rgb: Tensor, dither: Tensor) -> Tensor:
    """Take the veil from (N, 3, H, W) pictures. See `noise.Noise` for their dither."""
    patches = shrink_to(rgb, PATCHES).flatten(2)
    levels = patches.mean(dim=1, keepdim=True)
    weights = torch.softmax(-levels / (DARKEST * levels.mean(dim=2, keepdim=True) + 1e-4), dim=2)
    black = (patches * weights).sum(dim=2)[..., None, None]
    red, green, blue = (255 * black).split(1, dim=1)
    purple = red.minimum(blue) - green
    is_plain = ((purple - FAINT_PURPLE) / (PLAIN_PURPLE - FAINT_PURPLE)).clamp(0, 1)
    is_deep = (2 * purple / DEEP_PURPLE - 1).clamp(0, 1)
    is_unlit = ((LIT - green) / (LIT - HIGHEST_VEIL)).clamp(0, 1)
    is_veiled = is_deep.maximum(dither * is_plain) * is_unlit
    return (rgb - is_veiled * (black - GREY_LEFT * green / 255)).clamp(min=0)
