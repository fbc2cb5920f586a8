"""Asking the network how a frame should look, in guided and in native mode."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.enhancement import grid
from streamer.enhancement.guards import restrain
from streamer.enhancement.lanes import pinned
from streamer.enhancement.noise import Denoising
from streamer.enhancement.planner import Plan
from streamer.enhancement.reference import History, apply_grid, clean, to_codes
from streamer.enhancement.runners import Runner
from streamer.enhancement.scene import Bars, thumbnail_shape
from streamer.enhancement.veil import unveil
from streamer.media.frame import Colour, Frame, steps_between
from streamer.models.metering import lift
from streamer.models.shrinking import shrink_to

# A frame comes out darker than its lit thumbnail: detail and noise lose more on a curve that rolls off than
# their average does, and the guards only take away. On LOL's training pairs, this much more lift makes it up.
MAKE_UP = 1.035


class Trail:
    """`planner.Follower` for a grid. It changes in place, as a CUDA graph needs."""

    def __init__(self, shape: Sequence[int], device: torch.device) -> None:
        self._stages = torch.empty(2, *shape, device=device)

    def jump_to(self, target: Tensor) -> None:
        self._stages.copy_(target)

    def follow(self, target: Tensor, progress: float) -> Tensor:
        first, second = self._stages - target
        self._stages.copy_(target + torch.stack([first, second + first * progress]) * math.e**-progress)
        return self._stages[1]


class Look:
    """The tone grid of frames of one format, following the network's latest word on it."""

    def __init__(self, network: nn.Module, like: Frame, device: torch.device, runner: Runner) -> None:
        self._network, self._colour, self._device, self._runner = network, like.colour, device, runner
        self._small = thumbnail_shape(like.height, like.width)
        self._trail, self._history = Trail(grid.shape_for(self._small), device), History()

    def targets(self, plans: Sequence[Plan]) -> Tensor:
        """The grid that each plan's thumbnail calls for. They must have the same bars."""
        dark = self._sent(np.stack([plan.thumbnail for plan in plans if plan.thumbnail is not None]))
        fill, dither, spotlight = self._numbers(plans)
        lit = self._light_thumbnails(dark, plans[0].bars, fill, dither)
        return self._runner.small(_aim, dark, lit, dither, spotlight)

    def grid(self, target: Tensor, plan: Plan) -> Tensor:
        """The grid to apply to this frame."""
        if plan.is_fresh:
            self._trail.jump_to(target)
        return self._trail.follow(target, plan.progress) * plan.amount

    def guided(self, codes: Sequence[Tensor], target: Tensor, plan: Plan) -> list[Tensor]:
        """The frame's codes, cleaned and put through its grid."""
        self._begin(codes, plan)
        if plan.is_fresh:
            self._trail.jump_to(target)
        state = self._colour, self._history, self._trail
        numbers = plan.denoising, plan.progress, plan.amount, plan.faint_chroma
        return self._runner.large(_guided, codes, target, *state, *numbers)

    def native(self, codes: Sequence[Tensor], plan: Plan, needs_thumbnail: bool) -> list[Tensor]:
        """The codes of the network's own pixels, moved from the grid that they imply to the wanted one."""
        self._begin(codes, plan)
        small, large = self._runner.small, self._runner.large
        planes = large(clean, codes, self._colour, self._history, plan.denoising)
        dark = torch.stack([_resize(plane, codes[0].shape) for plane in planes])[None]
        fill, dither, spotlight = self._numbers([plan])
        lit = self._light(dark, plan.bars, fill, dither, large)
        thumbnail, small_lit = _resize(dark, self._small), _resize(lit, self._small)
        (fitted,) = small(grid.fit, thumbnail, small_lit)
        if needs_thumbnail:  # weights that learned exposure from thumbnails misjudge it at full size
            small_lit = self._light_thumbnails(thumbnail, plan.bars, fill, dither)
        (target,) = small(_aim, thumbnail, small_lit, dither, spotlight)
        wanted = self.grid(target, plan)
        return large(_blend, planes, lit[0], fitted, wanted, self._colour, plan.amount, plan.faint_chroma)

    def _begin(self, codes: Sequence[Tensor], plan: Plan) -> None:
        if plan.is_fresh and plan.denoising:
            self._history.forget(codes)

    def _light(
        self, dark: Tensor, bars: Bars, fill: Tensor, dither: Tensor, run: Callable[..., Tensor]
    ) -> Tensor:
        """Run the network on (N, 3, H, W) YCbCr pictures, within their bars."""
        rows, columns = bars.inside(dark.shape)
        matrices = _matrices(self._colour, self._device)
        lit = dark.clone()
        lit[..., rows, columns] = run(_ask, self._network, dark[..., rows, columns], *matrices, fill, dither)
        return lit

    def _light_thumbnails(self, dark: Tensor, bars: Bars, fill: Tensor, dither: Tensor) -> Tensor:
        return dark.lerp(self._light(dark, bars, fill, dither, self._runner.small), MAKE_UP)

    def _numbers(self, plans: Sequence[Plan]) -> Sequence[Tensor]:
        """Their fills, dithers and spotlights, each of shape (N, 1, 1, 1)."""
        numbers = np.array([(plan.fill, plan.dither, plan.spotlight) for plan in plans], np.float32)
        return self._sent(numbers.T)[..., None, None, None].unbind()

    def _sent(self, values: np.ndarray) -> Tensor:
        return pinned(values, self._device).to(self._device, non_blocking=self._device.type == "cuda")


def _ask(
    network: nn.Module, dark: Tensor, to_rgb: Tensor, from_rgb: Tensor, fill: Tensor, dither: Tensor
) -> Tensor:
    rgb = unveil(torch.einsum("dc,nchw->ndhw", to_rgb, dark).clamp(0, 1), dither)
    # Backlight compensation: by its average alone, the network would see nothing to do.
    rgb = torch.lerp(lift(rgb, fill), rgb, rgb)
    return torch.einsum("dc,nchw->ndhw", from_rgb, network(rgb))


def _aim(dark: Tensor, lit: Tensor, dither: Tensor, spotlight: Tensor) -> Tensor:
    return restrain(grid.fit(dark, lit), dark, dither, spotlight)


def _guided(
    codes: Sequence[Tensor],
    target: Tensor,
    colour: Colour,
    history: History,
    trail: Trail,
    denoising: list[Denoising] | None,
    progress: float,
    amount: float,
    faint_chroma: float,
) -> list[Tensor]:
    planes, wanted = clean(codes, colour, history, denoising), trail.follow(target, progress) * amount
    return to_codes(apply_grid(planes, wanted, colour, faint_chroma), colour)


def _blend(
    planes: Sequence[Tensor],
    lit: Tensor,
    fitted: Tensor,
    wanted: Tensor,
    colour: Colour,
    amount: float,
    faint_chroma: float,
) -> list[Tensor]:
    """The `wanted` grid's picture, plus what the `fitted` grid does not explain of the network's."""
    bases, explained = apply_grid(planes, wanted, colour, faint_chroma), apply_grid(planes, fitted, colour)
    # As with the grid, nothing is added to black, and no colour to grey.
    luma, cb, cr = planes
    lightness, vividness = (luma / grid.KNOTS[1]).clamp(0, 1), (cb.hypot(cr) / grid.KNOTS[1]).clamp(max=1)
    parts = zip(bases, lit, explained, (lightness, vividness, vividness), strict=True)
    blended = [
        base + amount * trust * (_subsample(own, rough.shape) - rough) for base, own, rough, trust in parts
    ]
    return to_codes(blended, colour)


@cache
def _matrices(colour: Colour, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.tensor(colour.to_rgb, device=device), torch.tensor(colour.from_rgb, device=device)


def _resize(planes: Tensor, shape: Sequence[int]) -> Tensor:
    if planes.shape[-2:] == shape:
        return planes
    if planes.shape[-2] >= shape[0] and planes.shape[-1] >= shape[1]:
        return shrink_to(planes, shape)
    resized = F.interpolate(planes.reshape(1, -1, *planes.shape[-2:]), tuple(shape), mode="bilinear")
    return resized.reshape(*planes.shape[:-2], *shape)


def _subsample(plane: Tensor, shape: Sequence[int]) -> Tensor:
    return F.avg_pool2d(plane[None], steps_between(plane.shape, shape), ceil_mode=True)[0]
