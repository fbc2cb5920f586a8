"""The restorer: a tiny recurrent network that steers cheap filters against noise, blocks and blotches.

Now and then, a profiler reads the kind and level of the noise from patches all over a frame. On every frame,
a network of two layers reads a few measures of each 8x8 block, and sets how much of the past to keep there
and how hard to smooth each level of a pyramid. Every filter ignores differences beyond a tolerance, so
edges and moving things survive whatever the network says.

Pictures are as in `relighting`. The CPU's kernels do the same as this file, and are tested against it.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.media.frame import steps_between
from streamer.models.card import Architecture
from streamer.models.noise_profile import (
    ALIGNMENT,
    BLOCK,
    CONTROLS,
    DRIFT_PACE,
    FINE_CHROMA_LIMIT,
    LEAST_CAUTION,
    MEASURES,
    MOST_KEPT,
    RELATIVE_MEASURES,
    NoiseProfile,
)
from streamer.models.profiler import Profiler
from streamer.models.relighting import YCbCr, pooled

Profile = NoiseProfile[Tensor]


class Memory(NamedTuple):
    luma: Tensor  # averages over time
    chroma: Tensor
    frames: Tensor  # about how many are in each block's average
    drift: Tensor  # each block's recent change, which gives away a slow or faint motion


class BlockControls(NamedTuple):
    """For each block, from 0 to 1."""

    luma_kept: Tensor
    chroma_kept: Tensor
    fine_luma: Tensor
    middle_luma: Tensor
    coarse_luma: Tensor
    fine_chroma: Tensor
    coarse_chroma: Tensor
    caution: Tensor  # narrows the tolerances of those three levels of luma


class Restorer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.profiler = Profiler(architecture.width)
        self.knees = nn.Parameter(torch.zeros(MEASURES))
        self.hidden = nn.Linear(MEASURES, architecture.width, bias=False)
        self.controls = nn.Linear(architecture.width, CONTROLS)
        with torch.no_grad():
            self.knees[RELATIVE_MEASURES:] = torch.tensor([-2, 1.5, 1.5])
            self.hidden.weight.mul_(4)
            self.controls.weight.mul_(0.2)
            self.controls.bias.fill_(0.5)

    def forward(self, picture: YCbCr, memory: Memory | None, profile: Profile) -> tuple[YCbCr, Memory]:
        """Restore a picture of any size and subsampling. A first frame has no memory."""
        (height, width), (chroma_height, chroma_width) = (each.shape[2:] for each in picture)
        rows, columns = steps_between(picture[0].shape[2:], picture[1].shape[2:])
        luma = _padded(picture[0], ALIGNMENT, ALIGNMENT)
        chroma = _padded(picture[1], ALIGNMENT // rows, ALIGNMENT // columns)
        subsampled = luma, pooled(chroma, (2 // rows, 2 // columns))
        memory, controls = self.remember(subsampled, memory or first_memory(subsampled), profile)
        luma, clean = self.smooth(memory, controls, profile)
        if (rows, columns) != (2, 2):  # finer chroma keeps the detail that stands out from the noise
            limit = FINE_CHROMA_LIMIT * _limits(profile)[1][1]
            clean = chroma - _within(chroma - _spread(clean, chroma), limit)
        return (luma[..., :height, :width], clean[..., :chroma_height, :chroma_width]), memory

    def profile(self, picture: YCbCr, previous: YCbCr, is_first: Tensor | bool) -> Tensor:
        """A packed `NoiseProfile`. The pictures may be mosaics, and a first frame is its own `previous`."""
        grain, scales, tolerances, biases = self.profiler(picture, previous, is_first)
        luma, chroma = scales.split(1, dim=1)
        growth = torch.cat([luma.expand(-1, RELATIVE_MEASURES - 2), chroma.expand(-1, 2)], dim=1)
        knees = self.knees + F.pad(growth, [0, MEASURES - RELATIVE_MEASURES])
        tolerances = (tolerances.unflatten(1, (2, -1)) + scales[..., None]).flatten(1)
        centring = 0.4 * self.hidden.weight.sum(dim=1)  # of the squashed measures
        return torch.cat([grain, knees, tolerances, biases - centring], dim=1)

    def remember(self, picture: YCbCr, memory: Memory, profile: Profile) -> tuple[Memory, BlockControls]:
        """Blend a 4:2:0 frame, whose sides are multiples of ALIGNMENT, into the averages over time."""
        changes = picture[0] - memory.luma, picture[1] - memory.chroma
        measures, drift = _measure(picture, changes, memory)
        squashed = (measures / (measures + profile.knees.exp()[..., None, None])).permute(0, 2, 3, 1)
        hidden = (self.hidden(squashed) + profile.biases[:, None, None]).relu()
        controls = BlockControls(
            *self.controls(hidden).clamp(0, 1).permute(0, 3, 1, 2).contiguous().split(1, dim=1)
        )
        luma, chroma = (
            plane - _spread(MOST_KEPT * kept, plane) * _within(change, limits[0])
            for plane, change, kept, limits in zip(picture, changes, controls, _limits(profile), strict=False)
        )
        return Memory(luma, chroma, 1 + MOST_KEPT * controls.luma_kept * memory.frames, drift), controls

    def smooth(self, memory: Memory, controls: BlockControls, profile: Profile) -> YCbCr:
        luma_limits, chroma_limits = (each[1:] for each in _limits(profile))
        steered = [limit * (controls.caution + LEAST_CAUTION) for limit in luma_limits[:3]]
        return (
            _smooth_pyramid(memory.luma, list(controls[2:5]), steered + luma_limits[3:]),
            _smooth_pyramid(memory.chroma, list(controls[5:7]), chroma_limits),
        )


def first_memory(picture: YCbCr) -> Memory:
    nothing = torch.zeros_like(picture[0][..., ::BLOCK, ::BLOCK])
    return Memory(*picture, nothing, nothing)


def _limits(profile: Profile) -> list[list[Tensor]]:
    """One over the square of each tolerance, for luma and for chroma."""
    tolerances = profile.luma_tolerances, profile.chroma_tolerances
    return [list((-2 * each).exp()[..., None, None].split(1, dim=1)) for each in tolerances]


def _padded(planes: Tensor, rows: int, columns: int) -> Tensor:
    return F.pad(planes, [0, -planes.shape[3] % columns, 0, -planes.shape[2] % rows], mode="replicate")


def _measure(picture: YCbCr, changes: YCbCr, memory: Memory) -> tuple[Tensor, Tensor]:
    """What the steering network knows of each block, and the new drift."""
    (luma, chroma), half = picture, BLOCK // 2
    level, change = F.avg_pool2d(luma, BLOCK), F.avg_pool2d(changes[0], BLOCK)
    colour, colour_change = F.avg_pool2d(chroma, half), F.avg_pool2d(changes[1], half)
    details = luma - _spread(level, luma), (memory.luma - _spread(level - change, luma)).detach()
    detail, old_detail = (F.avg_pool2d(each[..., ::2, :].abs(), (half, BLOCK)) for each in details)
    unrest = F.avg_pool2d(changes[0].abs(), BLOCK)
    drift = memory.drift.lerp(change, DRIFT_PACE)
    own = torch.cat([change, unrest, detail, old_detail, level, memory.frames, colour, colour_change], dim=1)
    around = _box(own)
    measures = [
        own[:, :4],
        around[:, :4],
        drift,
        level - around[:, 4:5],
        change - around[:, :1],
        (colour - around[:, 6:8]).abs().sum(dim=1, keepdim=True),
        (colour_change + 2 * around[:, 8:]).abs().sum(dim=1, keepdim=True),
        own[:, 4:6],
        around[:, 5:6],
    ]
    return torch.cat(measures, dim=1).abs(), drift


def _smooth_pyramid(planes: Tensor, strengths: list[Tensor], limits: list[Tensor]) -> Tensor:
    """Smooth the coarsest level first. Levels beyond `strengths` are not steered, and get all of it."""
    if len(limits) > 1:
        half = F.avg_pool2d(planes, 2)
        correction = _smooth_pyramid(half, strengths[1:], limits[1:]) - half
        planes = planes + F.interpolate(correction, scale_factor=2, mode="bilinear")
    wide, (height, width), twice = F.pad(planes, [1] * 4, mode="replicate"), planes.shape[2:], 2 * planes
    limit = _spread(limits[0], planes) if limits[0].shape[2:] != (1, 1) else limits[0]
    # A bend along an edge is small and is evened out, while one across it is beyond the tolerance.
    bends = (
        wide[..., y : y + height, x : x + width]
        + wide[..., 2 - y : 2 - y + height, 2 - x : 2 - x + width]
        - twice
        for y, x in ((0, 0), (0, 1), (0, 2), (1, 0))
    )
    total = sum(_within(bend, limit) for bend in bends)
    return planes + total * (_spread(strengths[0] / 9, planes) if strengths else 1 / 9)


def _within(differences: Tensor, limit: Tensor) -> Tensor:
    """Small differences as they are, fading to none at the tolerance."""
    return differences * (1 - limit * differences.square()).relu()


def _spread(blocks: Tensor, like: Tensor) -> Tensor:
    return blocks if blocks.shape[2:] == like.shape[2:] else F.interpolate(blocks, like.shape[2:])


def _box(maps: Tensor) -> Tensor:
    wide = F.pad(maps, [1] * 4, mode="replicate")
    wide = wide[..., :-2, :] + wide[..., 1:-1, :] + wide[..., 2:, :]
    return (wide[..., :-2] + wide[..., 1:-1] + wide[..., 2:]) / 9
