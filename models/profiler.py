"""The part of the restorer that reads the kind and level of a frame's noise."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.models.noise_profile import LEVELS
from streamer.models.relighting import YCbCr
from streamer.models.thumbnail import PATCH
from streamer.models.tone import CODE

FEATURES, WIDTH = 22, 48


class Profiler(nn.Module):
    """Attends to the patches that show noise rather than detail, and sums them up."""

    def __init__(self, biases: int) -> None:
        super().__init__()
        self.sizes = (1, 2, 2 * (1 + LEVELS), biases)
        self.patches = nn.Sequential(
            nn.Linear(FEATURES, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
        )
        self.attention = nn.Linear(WIDTH, 1)
        self.summary = nn.Sequential(nn.Linear(2 * WIDTH + FEATURES, WIDTH), nn.LayerNorm(WIDTH), nn.SiLU())
        self.outputs = nn.Linear(WIDTH, sum(self.sizes))
        nn.init.normal_(self.outputs.weight, std=1e-3)
        nn.init.zeros_(self.outputs.bias)

    def forward(self, picture: YCbCr, previous: YCbCr, is_first: Tensor | bool) -> tuple[Tensor, ...]:
        """Logs of the grain, of luma's and chroma's noise, and of tolerances over those; and biases."""
        luma, chroma = picture
        level = F.avg_pool2d(luma, PATCH).clamp(min=0).sqrt()
        textures = [_textures(luma, 3), _textures(chroma, 2)]
        changes = [_textures(luma - previous[0], 3), _textures(chroma - previous[1], 2)]
        planes = [*textures, *changes, 4 * level - 2, torch.ones_like(level) * is_first]
        patches = torch.cat(planes, dim=1).flatten(2).mT
        features = self.patches(patches)
        weights = (3 * self.attention(features)).softmax(dim=1)
        typical = (weights * patches).sum(dim=1)
        summary = torch.cat([(weights * features).sum(dim=1), features.mean(dim=1), typical], dim=1)
        grain, scales, tolerances, biases = self.outputs(self.summary(summary)).split(self.sizes, dim=1)
        # The scales start from the diagonal detail of luma's second level and of chroma's.
        measured = (typical[:, [2, 8]].exp() + 0.3).log()
        # Bounded, so that noise of a kind that was never seen is still treated by its size.
        grain, scales = measured[:, :1] + 2 * (grain / 2).tanh(), measured + 1.5 * (scales / 1.5).tanh()
        return grain, scales + math.log(CODE), 3.2 - F.softplus(1 - tolerances), biases


def _textures(planes: Tensor, levels: int) -> Tensor:
    """Each patch's log amplitude in codes, of diagonal and of upright Haar detail, from the finest level."""
    energies = []
    for level in range(levels):
        a, b, c, d = (planes[..., row::2, column::2] for row in (0, 1) for column in (0, 1))
        details = (a - b - c + d).square(), ((a - b + c - d).square() + (a + b - c - d).square()) / 2
        energies += [F.avg_pool2d(each.mean(dim=1, keepdim=True), 2 ** (levels - level)) for each in details]
        planes = (a + b + c + d) / 2
    return (torch.cat(energies, dim=1) / (4 * CODE**2) + 0.01).log() / 2
