"""All that guided mode does to a first frame, as one module that ONNX can hold.

A job samples and plans in NumPy, which cannot be exported. `jobs.export` checks this against that.
"""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from streamer.enhancement.analyser import JUDGE
from streamer.enhancement.planner import CLEAN, GRAINY, NEGLIGIBLE
from streamer.models.graphs import Deciding, Profiling
from streamer.models.noise_profile import RELATIVE_MEASURES, NoiseProfile
from streamer.models.relighting import YCbCr, apply_tone, as_rgb, as_ycbcr
from streamer.models.storage import load_restorer, load_weights
from streamer.models.thumbnail import PATCH, PATCHES, SAMPLES, SHAPE
from streamer.models.tone import TONE_SIZE, Tone
from streamer.settings import PictureSettings


class WholeGraph(nn.Module):
    """Its tensors are a `Network`'s. Each picture of a batch is enhanced by itself."""

    def __init__(self, settings: PictureSettings) -> None:
        super().__init__()
        network = load_weights(settings.model)[0]
        self.deciding = Deciding(network)
        self.judge = None if network.head else Deciding(load_weights(JUDGE)[0])
        self.profiling, self.denoise = Profiling(load_restorer(settings.restorer)), settings.denoise

    def forward(self, rgb: Tensor) -> Tensor:
        picture = as_ycbcr(rgb)
        thumbnails = _thumbnails(rgb)
        with _WithinOnnx():
            decision = self.deciding(thumbnails)
        if self.judge:
            decision = decision * self.judge(thumbnails)[:, TONE_SIZE:]
        if self.denoise:
            picture = self._restored(picture, _mosaics(rgb), decision[:, TONE_SIZE:])
        return as_rgb(apply_tone(picture, Tone.unpacked(decision[:, :TONE_SIZE]))).clamp(0, 1)

    def _restored(self, picture: YCbCr, mosaics: Tensor, amount: Tensor) -> YCbCr:
        profile = NoiseProfile.unpacked(self.profiling(mosaics, mosaics, torch.ones(1)))
        graininess = ((profile.grain.exp() - CLEAN) / (GRAINY - CLEAN)).clamp(0, 1)
        share = amount.maximum(graininess.square() * (3 - 2 * graininess))
        less = math.log(self.denoise) + share.clamp(min=NEGLIGIBLE).log() / 2
        profile = NoiseProfile(
            profile.grain,
            profile.knees + less * (torch.arange(profile.knees.shape[1]) < RELATIVE_MEASURES),
            profile.luma_tolerances + less,
            profile.chroma_tolerances + less,
            profile.biases,
        )
        luma, chroma = self.profiling.restorer(picture, None, profile)[0]
        is_needed = share[..., None, None] > NEGLIGIBLE
        return luma.where(is_needed, picture[0]), chroma.where(is_needed, picture[1])


def _thumbnails(rgb: Tensor) -> Tensor:
    """As `thumbnail.thumbnail`."""
    rows, columns = (_spread(side * SAMPLES, length) for side, length in zip(SHAPE, _sides(rgb), strict=True))
    samples, neighbours = (
        _values_at(rgb, rows, each) for each in (columns, (columns + 1).minimum(_sides(rgb)[1] - 1))
    )
    means = F.avg_pool2d(samples, SAMPLES)
    spreads = F.avg_pool2d((samples - F.interpolate(means, scale_factor=SAMPLES)).abs(), SAMPLES)
    grain = F.avg_pool2d((samples - neighbours)[:, :1].abs(), SAMPLES)
    return torch.cat([means, spreads[:, :1], spreads[:, 1:2] + spreads[:, 2:], grain], dim=1)


def _mosaics(rgb: Tensor) -> Tensor:
    """As `thumbnail.mosaic`."""
    rows, columns = (
        (_spread(count, (length // PATCH).clamp(min=1))[:, None] * PATCH + torch.arange(PATCH)).minimum(
            length - 1
        )
        for count, length in zip(PATCHES, _sides(rgb), strict=True)
    )
    return _values_at(rgb, rows.flatten(), columns.flatten())


def _sides(rgb: Tensor) -> list[Tensor]:
    return [torch.full((1,), side, dtype=torch.int64) for side in rgb.shape[2:]]


def _spread(count: int, length: Tensor) -> Tensor:
    return (2 * torch.arange(count) + 1) * length // (2 * count)


def _values_at(rgb: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return torch.cat(as_ycbcr(rgb.index_select(2, rows).index_select(3, columns)), dim=1)


class _WithinOnnx(TorchFunctionMode):
    """ONNX lacks two steps of `relighting.fit_tone`. Both are of eight numbers, and can be spelt out."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.linalg.solve_ex:
            return (_solved(*args),)
        if function is Tensor.cummax:
            highest = torch.stack(list(accumulate(args[0].unbind(1), torch.maximum)), dim=1)
            return torch.return_types.cummax((highest, highest))
        return function(*args, **kwargs or {})


def _solved(matrices: Tensor, targets: Tensor) -> Tensor:
    """By Gauss-Jordan elimination. The matrices are positive definite, so it needs no pivoting."""
    system, size = torch.cat([matrices, targets], dim=2), matrices.shape[1]
    for index, unit in enumerate(torch.eye(size)[..., None].unbind()):
        row = system[:, index, None] / system[:, index, None, index, None]
        system = system - (system[:, :, index, None] - unit) * row
    return system[..., size:]
