"""Asking the network how a frame should look, in guided and in native mode."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.enhancement import grid
from streamer.enhancement.guards import restrain
from streamer.enhancement.planner import Follower, Plan
from streamer.enhancement.reference import apply_grid, to_codes
from streamer.enhancement.runners import Runner
from streamer.enhancement.scene import thumbnail_shape
from streamer.frame import Colour, steps_between
from streamer.models.metering import lift
from streamer.models.shrinking import shrink_to


class Look:
    """The tone grid of one scene, following the network's latest word on it."""

    def __init__(self, network: nn.Module, colour: Colour, device: torch.device, runner: Runner) -> None:
        self._network, self._colour, self._device, self._runner = network, colour, device, runner
        self._smoothed: Follower[Tensor] | None = None

    def guided(self, plan: Plan) -> Tensor:
        """The grid to apply to this frame."""
        if plan.thumbnail is not None:
            dark = torch.from_numpy(plan.thumbnail).to(self._device, non_blocking=self._device.type == "cuda")
            self._aim(self._fit(dark, plan), dark, plan)
        return self._follow(plan)

    def native(self, planes: Sequence[Tensor], plan: Plan, needs_thumbnail: bool) -> list[Tensor]:
        """The codes of the network's own pixels, moved from the grid that they imply to the wanted one."""
        full = planes[0].shape
        small = thumbnail_shape(*full)
        dark = torch.stack([_resize(plane, full) for plane in planes])
        lit = self._light(dark, plan, self._runner.large)
        thumbnail = _resize(dark, small)
        fitted = self._runner.small(grid.fit, thumbnail, _resize(lit, small))
        # Weights that learned exposure from thumbnails misjudge it at full size.
        self._aim(self._fit(thumbnail, plan) if needs_thumbnail else fitted, thumbnail, plan)
        wanted = self._follow(plan)
        return self._runner.large(
            _blend, planes, lit, fitted, wanted, self._colour, plan.amount, plan.faint_chroma
        )

    def _fit(self, thumbnail: Tensor, plan: Plan) -> Tensor:
        return self._runner.small(grid.fit, thumbnail, self._light(thumbnail, plan, self._runner.small))

    def _aim(self, fitted: Tensor, thumbnail: Tensor, plan: Plan) -> None:
        self._target = self._runner.small(restrain, fitted, thumbnail, plan.dither, plan.spotlight)

    def _follow(self, plan: Plan) -> Tensor:
        self._smoothed = self._smoothed or Follower(self._target)
        return self._smoothed.follow(self._target, plan.progress) * plan.amount

    def _light(self, dark: Tensor, plan: Plan, run: Callable[..., Tensor]) -> Tensor:
        """Run the network on a (3, H, W) YCbCr picture, within its bars."""
        rows, columns = plan.bars.inside(dark.shape)
        matrices = _matrices(self._colour, self._device)
        lit = dark.clone()
        lit[:, rows, columns] = run(_ask, self._network, dark[:, rows, columns], *matrices, plan.fill)
        return lit


def _ask(network: nn.Module, dark: Tensor, to_rgb: Tensor, from_rgb: Tensor, fill: float) -> Tensor:
    rgb = torch.einsum("dc,chw->dhw", to_rgb, dark).clamp(0, 1)
    # Backlight compensation: by its average alone, the network would see nothing to do.
    rgb = torch.lerp(lift(rgb, fill), rgb, rgb)
    return torch.einsum("dc,chw->dhw", from_rgb, network(rgb[None])[0])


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
