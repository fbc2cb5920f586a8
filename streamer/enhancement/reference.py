"""The full-size pass in torch. GPUs run it, and the CPU kernels are tested against it.

Planes here are 2-D float tensors: luma from 0 to 1, chroma around 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from streamer.enhancement import noise
from streamer.enhancement.grid import constant, read
from streamer.enhancement.noise import Denoising
from streamer.media.frame import Colour, steps_between

BAYER = (0, 8, 2, 10), (12, 4, 14, 6), (3, 11, 1, 9), (15, 7, 13, 5)
DITHER = tuple(tuple((rank + 0.5) / 16 for rank in row) for row in BAYER)


def to_floats(codes: Sequence[Tensor], colour: Colour) -> list[Tensor]:
    return [
        (plane.float() - zero) / span
        for plane, zero, span in zip(codes, colour.zeros, colour.spans, strict=True)
    ]


def to_codes(planes: Sequence[Tensor], colour: Colour) -> list[Tensor]:
    dtype = torch.uint8 if colour.bits == 8 else torch.uint16
    codes = []
    for plane, zero, span in zip(planes, colour.zeros, colour.spans, strict=True):
        codes.append(
            (plane * span + zero + rounding(plane.shape, plane.device)).clamp(0, 2**colour.bits - 1).to(dtype)
        )
    return codes


def rounding(shape: Sequence[int], device: torch.device) -> Tensor:
    """Ordered dither, which repeats every four pixels, to add before truncating.

    Whole codes stay as they are, and a fraction of one moves that share of the pixels. So gradients
    do not band, and a slow change of gain does not step a whole flat area at once.
    """
    rows, columns = shape
    return constant(DITHER, device).repeat(-(-rows // 4), -(-columns // 4))[:rows, :columns]


class Past(NamedTuple):
    """What noise removal remembers of one plane."""

    estimate: Tensor
    uncertainty: Tensor  # of each 2x2 block: the estimate's variance, over the noise's


class History:
    """Each plane's past, for frames of one format. It changes in place, as a CUDA graph needs."""

    def __init__(self) -> None:
        self.pasts: list[Past] = []

    def forget(self, codes: Sequence[Tensor]) -> None:
        if not self.pasts:
            estimates = [_even(torch.zeros_like(plane, dtype=torch.float32)) for plane in codes]
            self.pasts = [Past(estimate, _blocks(estimate)) for estimate in estimates]
        for past in self.pasts:
            past.estimate.zero_()
            past.uncertainty.fill_(noise.UNKNOWN)


def clean(
    codes: Sequence[Tensor], colour: Colour, history: History, denoising: list[Denoising] | None
) -> list[Tensor]:
    """The first half of the pass: integer planes to denoised floats."""
    planes = to_floats(codes, colour)
    if denoising is None:
        return planes
    for each in zip(planes, history.pasts, denoising, strict=True):
        _filter_time(*each)
    results = zip(map(_filter_space, history.pasts, denoising), planes, strict=True)
    return [result[: plane.shape[0], : plane.shape[1]] for result, plane in results]


def _filter_time(plane: Tensor, past: Past, how: Denoising) -> None:
    change = _even(plane) - past.estimate
    expected = 1 + past.uncertainty
    energy = _around(_blocks(change.square())) / how.variance - noise.ENERGY_MARGIN * expected
    mean = _around(_blocks(change)).square() / how.variance - noise.MEAN_MARGIN * expected
    motion = noise.ENERGY_WEIGHT * energy.relu() + noise.MEAN_WEIGHT * mean.relu()
    prior = past.uncertainty + how.drift + motion
    gain = prior / (prior + 1)
    past.estimate.addcmul_(_pixels(gain), change)
    past.uncertainty.copy_(gain)


def _filter_space(past: Past, how: Denoising) -> Tensor:
    remaining = past.uncertainty * (how.variance - how.fixed_variance) + how.fixed_variance

    def flatness(variance: Tensor, threshold: float) -> Tensor:
        return 1 / (1 + (variance / (threshold * remaining)).square())

    coarse = means = _blocks(past.estimate)
    for spacing, threshold in zip(noise.SPACINGS, how.thresholds[1:], strict=False):
        smooth = _around(coarse, spacing)
        between_blocks = _around(coarse.square(), spacing) - smooth.square()
        if spacing == noise.SPACINGS[0]:  # the first level also decides for the fine filter
            within_blocks = _blocks(past.estimate.square()) - means.square()
            fine_share = flatness(within_blocks + noise.NEIGHBOUR_WEIGHT * between_blocks, how.thresholds[0])
        coarse_share = flatness(between_blocks, threshold)
        coarse = coarse.lerp(smooth, coarse_share)
    # Where it is flat at every scale, a block becomes its coarse value, and the fine filter hides its edges.
    kept = 1 - coarse_share * fine_share
    plane = past.estimate * _pixels(kept) + _pixels(coarse - means * kept)
    return plane.lerp(_blur(plane), _pixels(fine_share))


def apply_grid(
    planes: Sequence[Tensor], grid: Tensor, colour: Colour, faint_chroma: float = 0
) -> list[Tensor]:
    luma, cb, cr = planes
    lit = luma + read(grid[0], luma)
    # A chroma sample follows its brightest pixel, or a lamp's colour would get the shadow's gain.
    guide, lit_guide = F.max_pool2d(
        torch.stack([luma, lit]), steps_between(luma.shape, cb.shape), ceil_mode=True
    )
    # Colour gives way where R, G or B would newly clip, which would turn its hue.
    red, green_cb, green_cr, blue = colour.chroma_weights
    excess = (red * cr).maximum(blue * cb).maximum(green_cb * cb + green_cr * cr)
    room = ((guide + excess).clamp(min=1) - lit_guide).relu() / (excess + 1e-9)
    vividness = cb.square() + cr.square() + 1e-12
    gain = (1 + read(grid[1], guide) * vividness / (vividness + faint_chroma**2)).minimum(room)
    return [lit, cb * gain, cr * gain]


def _even(plane: Tensor) -> Tensor:
    rows, columns = (side % 2 for side in plane.shape)
    return F.pad(plane[None], [0, columns, 0, rows], mode="replicate")[0] if rows or columns else plane


def _blocks(plane: Tensor) -> Tensor:
    """The mean of each 2x2 block."""
    return F.avg_pool2d(plane[None], 2)[0]


def _pixels(blocks: Tensor) -> Tensor:
    """Each block's value, at all four of its pixels."""
    return F.interpolate(blocks[None, None], scale_factor=2)[0, 0]


def _blur(plane: Tensor) -> Tensor:
    """Weights 1, 2, 1 along both axes."""
    wide = F.pad(plane[None], [1] * 4, mode="replicate")[0]
    wide = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    return (wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:]) / 16


def _around(plane: Tensor, spacing: int = 1) -> Tensor:
    """The mean of each sample and its four neighbours, `spacing` samples away."""
    wide, inner = F.pad(plane[None], [spacing] * 4, mode="replicate")[0], slice(spacing, -spacing)
    column = wide[: -2 * spacing, inner] + wide[2 * spacing :, inner]
    return (plane + column + wide[inner, : -2 * spacing] + wide[inner, 2 * spacing :]) / 5
