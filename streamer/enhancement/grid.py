"""The tone grid: what a network did to a thumbnail, in a form that applies at any size.

A grid is a tensor of shape (2, knots, rows, columns), read with linear interpolation along
brightness and position. Channel 0 is what to add to luma, and channel 1 what to add to a chroma
gain of one. So zeros change nothing, and grids can be scaled and averaged. It has no way to add
colour to grey or to turn a hue, which keeps tints out. Fitting and bounding also take batches.

After Chen, Adams, Wadhwa and Hasinoff, "Bilateral Guided Upsampling", 2016.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# About an octave apart, since dark footage lives in the first few.
KNOTS = tuple(code / 255 for code in (0, 3, 6, 12, 24, 48, 96, 160, 255))
CELL = 10  # thumbnail pixels between nodes
FIT_ROUNDS = 3
LOCAL_DOUBT = 6.0  # thumbnail pixels it takes to move a node halfway from the whole picture's curve
GLOBAL_DOUBT = 8.0
FAINT_CHROMA = 0.03

_cached_tensor = cache(torch.tensor)


def constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """Made once, since making it stalls a CUDA stream, and cannot be part of a CUDA graph."""
    return (torch.tensor if torch.compiler.is_dynamo_compiling() else _cached_tensor)(
        values, dtype=torch.float32, device=device
    )


def per_knot(values: tuple[float, ...], device: torch.device) -> Tensor:
    """A constant of shape (knots, 1, 1)."""
    return constant(values, device)[:, None, None]


def shape_for(thumbnail: Sequence[int]) -> tuple[int, ...]:
    return 2, len(KNOTS), *map(_nodes, thumbnail)


def luma_gains(lift: Tensor) -> Tensor:
    """Output over input at each knot. Black takes the next knot's."""
    gains = 1 + lift[..., 1:, :, :] / per_knot(KNOTS, lift.device)[1:]
    return torch.cat([gains[..., :1, :, :], gains], dim=-3)


def hinges(grid: Tensor) -> Tensor:
    """Rewrite each curve as c[0] + the sum of c[k] * min(luma, KNOTS[k]), which needs no look-up."""
    slopes = grid.diff(dim=-3) / per_knot(KNOTS, grid.device).diff(dim=0)
    bends = -F.pad(slopes, [0, 0, 0, 0, 0, 1]).diff(dim=-3)
    return torch.cat([grid[..., :1, :, :], bends], dim=-3)


def read(channel: Tensor, luma: Tensor) -> Tensor:
    """The value of one channel of a grid at each pixel of a luma plane."""
    luma = luma.clamp(min=0)
    total = torch.zeros_like(luma)
    for knot, coefficients in zip(KNOTS, hinges(channel), strict=True):
        spread = F.interpolate(coefficients[None, None], luma.shape, mode="bilinear", align_corners=True)[
            0, 0
        ]
        total += spread * luma.clamp(max=knot) if knot else spread
    return total


def fit(dark: Tensor, lit: Tensor) -> Tensor:
    """The grid that best turns one (3, H, W) YCbCr thumbnail into another.

    Each step falls back on the one before where it has few pixels to go by: a plain roll-off curve,
    then one curve for the whole picture, then one for each node. So brightnesses that the thumbnail
    lacks, such as a lamp about to come into view, still get a sensible value.
    """
    (luma, chroma), (target, lit_chroma) = dark.split([1, 2], dim=-3), lit.split([1, 2], dim=-3)
    luma, target = luma.clamp(0, 1), target.clamp(0, 1)
    knots = per_knot(KNOTS, luma.device)
    memberships = _memberships(luma)
    whole = [luma.new_ones(1, side) for side in luma.shape[-2:]]
    local = [_node_weights(side, luma.device) for side in luma.shape[-2:]]

    def gather(values: Tensor, nodes: Sequence[Tensor]) -> Tensor:
        return nodes[0] @ (memberships * values) @ nodes[1].T

    def refine(curves: Tensor, nodes: Sequence[Tensor], doubt: float) -> Tensor:
        wanted, prior = gather(target, nodes), curves
        for _ in range(FIT_ROUNDS):
            got = gather(((nodes[0].T @ curves @ nodes[1]) * memberships).sum(-3, keepdim=True), nodes)
            curves = curves * (wanted + doubt * prior + 1e-6) / (got + doubt * curves + 1e-6)
        return curves

    def total(values: Tensor) -> Tensor:
        return values.sum(dim=(-2, -1), keepdim=True)

    gain = total(target * (1 - luma)) / total(luma * (1 - target)).clamp(min=1e-3) + 1e-3
    curves = refine(knots * gain / (1 + (gain - 1) * knots), whole, GLOBAL_DOUBT)
    curves = refine(curves.expand(*curves.shape[:-2], *map(len, local)), local, LOCAL_DOUBT)

    # Saturation is chroma's gain over luma's: 1 scales R, G and B alike.
    scaled = chroma * (target / (luma + 1e-3))
    agreement, energy = (scaled * lit_chroma).sum(-3, keepdim=True), scaled.square().sum(-3, keepdim=True)
    doubt = 4 * LOCAL_DOUBT * FAINT_CHROMA**2
    saturation = (total(agreement) + doubt) / (total(energy) + doubt)
    saturation = (gather(agreement, local) + doubt * saturation) / (gather(energy, local) + doubt)
    return torch.stack([curves - knots, saturation * luma_gains(curves - knots) - 1], dim=-4)


def tally(luma: Tensor, values: Tensor) -> Tensor:
    """Sum `values` over the pixels around each node that are near each knot: (knots, rows, columns)."""
    rows, columns = (_node_weights(side, luma.device) for side in luma.shape[-2:])
    return rows @ (_memberships(luma) * values) @ columns.T


def _memberships(luma: Tensor) -> Tensor:
    """How much each pixel of a (1, H, W) luma belongs to each knot: (knots, H, W)."""
    knots = per_knot(KNOTS, luma.device)
    reached = ((luma - knots[:-1]) / knots.diff(dim=0)).clamp(0, 1)
    return -reached.diff(dim=-3, prepend=torch.ones_like(luma), append=torch.zeros_like(luma))


def _nodes(pixels: int) -> int:
    return max(2, round(pixels / CELL) + 1)


def _node_weights(pixels: int, device: torch.device) -> Tensor:
    """How much each of `pixels` in a line belongs to each node along it: (nodes, pixels)."""
    nodes = _nodes(pixels)
    positions = (torch.arange(pixels, device=device) + 0.5) * ((nodes - 1) / pixels)
    return (1 - (positions - torch.arange(nodes, device=device)[:, None]).abs()).clamp(min=0)
