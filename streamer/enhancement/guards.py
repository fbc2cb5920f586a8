"""Bounds on a tone grid. The network decides the look; these keep it from doing harm.

Each table has one entry for each of the grid's knots.
"""

from functools import partial

import torch
from torch import Tensor

from streamer.enhancement.grid import KNOTS, luma_gains, per_knot, tally

# The least that the output rises on its way to each knot, in 8-bit codes. Highlights always keep
# some detail, and a brightness that fills part of the picture, such as a face's, keeps its contrast.
LEAST_RISES = (0, 3, 3, 3, 3, 3, 3, 4, 14)
OCCUPIED_RISES = (0, 3, 6, 16, 32, 55, 65, 45, 40)
OCCUPIED = 0.35  # the share of a node's pixels that counts in full

# The most gain. Noise dithers the darkest codes, so averaging finds real signal between them.
# Where compression has crushed them flat, gain would only enlarge its blocks and casts.
CRUSHED_LUMA, DITHERED_LUMA = (5, 5, 6.2, 6.5, 5.1, 3.6, 2.2, 1.45, 1), (56, 56, 36, 20, 10, 6, 3, 2, 1)
CRUSHED_CHROMA, DITHERED_CHROMA = (1, 1.5, 3, 6, 7, 6, 3, 2, 1), (1, 24, 30, 20, 10, 6, 3, 2, 1)
# A subject against black looks brighter than it is, and the darkness around it is not to be made up for.
SPOTLIT_LUMA = (12, 12, 9, 6, 3.9, 2.7, 1.85, 1.36, 1)

# Chroma's gain over luma's. A camera's toe exaggerates dark colours, and compression fades them.
CRUSHED_LEAST_SATURATION, DITHERED_LEAST_SATURATION = (0.7,), (0.2, 0.2, 0.2, 0.3, 0.5, 0.6, 0.7, 0.7, 0.7)
MOST_SATURATION = 1.3
COLOUR_ROOM = 1.3  # the chroma gain that there must be room for below white


def restrain(grid: Tensor, thumbnail: Tensor, dither: Tensor | float, spotlight: Tensor | float) -> Tensor:
    """Bound the grid of a YCbCr thumbnail. See `noise.Noise` and `scene.spotlight` for the rest."""
    table = partial(per_knot, device=grid.device)

    def bound(crushed: tuple[float, ...], dithered: tuple[float, ...]) -> Tensor:
        return table(crushed) ** (1 - dither) * table(dithered) ** dither

    knots = table(KNOTS)
    (luma, cb, cr), (lift, chroma_lift) = thumbnail.split(1, dim=-3), grid.unbind(dim=-4)
    counts = tally(luma, torch.ones_like(luma))
    occupancy = counts / counts.sum(dim=-3, keepdim=True).clamp(min=1e-6)
    saturation = (1 + chroma_lift) / luma_gains(lift).clamp(min=0.1)

    # These bounds pin black and white too, and never darken.
    curves = (knots + lift).clamp(knots, knots * bound(CRUSHED_LUMA, DITHERED_LUMA))
    curves = torch.lerp(curves, curves.minimum(knots * table(SPOTLIT_LUMA)), spotlight)
    # A vivid blue or red has little luma, and lifting that to a white wall's would bleach it.
    excess = torch.maximum(1.8 * cb, 1.5 * cr).relu()  # about how far B or R is above luma
    curves = curves.minimum((1 - COLOUR_ROOM * tally(luma, excess) / (counts + 1)).maximum(knots))
    rises = torch.lerp(table(LEAST_RISES), table(OCCUPIED_RISES), (occupancy / OCCUPIED).clamp(max=1))
    ramp = rises.cumsum(dim=-3) / 255
    lift = ((curves - ramp).flip(-3).cummin(dim=-3).values.flip(-3) + ramp - knots).clamp(min=0)

    saturation = saturation.maximum(bound(CRUSHED_LEAST_SATURATION, DITHERED_LEAST_SATURATION))
    chroma_gains = saturation.clamp(max=MOST_SATURATION) * luma_gains(lift)
    chroma_gains = chroma_gains.minimum(bound(CRUSHED_CHROMA, DITHERED_CHROMA))
    return torch.stack([lift, chroma_gains.clamp(min=1) - 1], dim=-4)
