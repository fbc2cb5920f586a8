"""A false black, which lifting would turn into a haze. There are two kinds.

A camera clips its noise at zero, which raises black, and white balance then multiplies the red and blue
of that. Real shadows are hardly ever purple, so this tells a false black from a scene that has none.

Limited-range video that was taken for full range has its black at 16, and so do many film scans.
Their shadows pile up there, with nothing below.
"""

import torch
from torch import Tensor

from streamer.models.shrinking import shrink_to

PATCHES = (24, 36)
DARKEST = 0.05  # of the mean: patches count towards black less and less as they get this much brighter
# The darkest thing in view is not quite black, so these shares of its green are left.
LEFT_OF_PURPLE, LEFT_OF_PEDESTAL = 0.4, 0.15
# In 8-bit codes: a veil raises channels alike. Where they are further apart, it is dark wood or red cloth.
ALIKE, APART = 8, 14

# In 8-bit codes: how far red and blue both stand above green in black, and green's own level.
FAINT_PURPLE, PLAIN_PURPLE = 0.5, 1.4
STRONG_PURPLE, DEEP_PURPLE = 4.5, 9  # more than compression makes, so it counts without noise too
HIGHEST_VEIL, LIT = 8, 16

# In 8-bit codes: black's level with a little light on it, how far off it may be, and the pile's depth.
PEDESTAL, NEAR, FAR, PILE = 18, 2, 5, 1.5
FEW, MANY = 0.05, 0.1  # shares of the patches
FLAT, CONTRASTY = 1.4, 1.8  # the mean over black


def unveil(rgb: Tensor, dither: Tensor) -> Tensor:
    """Take the veil from (N, 3, H, W) pictures. See `noise.Noise` for their dither."""
    patches = 255 * shrink_to(rgb, PATCHES)
    levels = patches.mean(dim=1, keepdim=True)
    darkness = -levels / (DARKEST * _mean(levels) + 0.025)
    weights = torch.softmax(darkness.flatten(2), dim=2).view_as(levels)
    black = (patches * weights).sum(dim=(2, 3), keepdim=True)
    green = black[:, 1:2]
    purple = _is_purple(black, dither) * (black - LEFT_OF_PURPLE * green)
    pedestal = _is_pedestal(black, levels) * (black - LEFT_OF_PEDESTAL * green)
    return (rgb - purple.maximum(pedestal) / 255).clamp(min=0)


def _is_purple(black: Tensor, dither: Tensor) -> Tensor:
    red, green, blue = black.split(1, dim=1)
    purple = red.minimum(blue) - green
    is_plain, is_deep = _ramp(purple, FAINT_PURPLE, PLAIN_PURPLE), _ramp(purple, STRONG_PURPLE, DEEP_PURPLE)
    return is_deep.maximum(dither * is_plain) * _are_alike(black[:, ::2]) * _ramp(green, LIT, HIGHEST_VEIL)


def _is_pedestal(black: Tensor, levels: Tensor) -> Tensor:
    level = black.mean(dim=1, keepdim=True)
    is_piled = _ramp(_mean(_ramp(levels - level, 2 * PILE, 0)), FEW, MANY)
    # In a picture that is all shadow, or has little else, that level is a dim wall's.
    has_subject = _ramp(_mean(levels) / (level + 1), FLAT, CONTRASTY)
    return _ramp((level - PEDESTAL).abs(), FAR, NEAR) * _are_alike(black) * is_piled * has_subject


def _are_alike(channels: Tensor) -> Tensor:
    return _ramp(channels.amax(dim=1, keepdim=True) - channels.amin(dim=1, keepdim=True), APART, ALIKE)


def _mean(planes: Tensor) -> Tensor:
    return planes.mean(dim=(2, 3), keepdim=True)


def _ramp(values: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((values - zero_at) / (one_at - zero_at)).clamp(0, 1)
