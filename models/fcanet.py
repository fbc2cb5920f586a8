"""FCANet: brighten the low wavelet band, sharpen the high ones, and let each guide the other.

Equation numbers are the paper's. `docs/networks.md` lists what it leaves open.
"""

from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from streamer.models.wavelet import iswt, swt


def convolution(inputs: int, outputs: int, size: int = 3) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.kaiming_normal_(layer.weight)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


def nearly_constant(layer: nn.Conv2d, value: float) -> nn.Conv2d:
    """Start `layer` near `value`, so that the products of many blocks begin as a plain gain."""
    nn.init.normal_(layer.weight, std=1e-3)
    nn.init.constant_(layer.get_parameter("bias"), value)
    return layer


def identity(layer: nn.Conv2d) -> nn.Conv2d:
    """Start `layer` by passing on its first channels."""
    nn.init.dirac_(layer.weight)
    return layer


def two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, outputs), nn.ReLU(), convolution(outputs, outputs), nn.ReLU())


def global_max(features: Tensor) -> Tensor:
    """The paper's GMP."""
    return features.amax(dim=(2, 3), keepdim=True)


def saturation(rgb: Tensor) -> Tensor:
    """S of HSV."""
    brightest = rgb.amax(dim=1, keepdim=True)
    return (brightest - rgb.amin(dim=1, keepdim=True)) / (brightest + 1e-4)


class ColourPreserving(nn.Module):
    """CP, equation 11: weigh features by themselves and by saturation."""

    def __init__(self) -> None:
        super().__init__()
        self.weigh = nearly_constant(convolution(6, 3), 1)

    def forward(self, features: Tensor, saturation_features: Tensor) -> Tensor:
        both = torch.cat([saturation_features, features], dim=1)
        return features * self.weigh(global_max(both) * both)


class MaxAttention(nn.Module):
    """Equations 13 and 15: tell every position about each channel's peak."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.peaks = nn.Sequential(convolution(width, width, 1), nn.ReLU())
        self.mix = nn.Sequential(convolution(width, width), nn.ReLU())

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(features + self.peaks(global_max(features)))


class Dip(nn.Module):
    """Equations 13 and 14, one leg of the UL block: half size to a quarter and back."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.detour = nn.Sequential(
            nn.MaxPool2d(2),
            two_convolutions(width, 2 * width),
            MaxAttention(2 * width),
            nn.ConvTranspose2d(2 * width, width, 2, stride=2),
        )
        self.fuse = two_convolutions(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        return self.fuse(torch.cat([features, self.detour(features)], dim=1))


class Lightening(nn.Module):
    """UL, equations 12 to 17. Sides must be multiples of four."""

    def __init__(self, width: int, start: float) -> None:
        super().__init__()
        self.reference = two_convolutions(3, width)
        self.detour = nn.Sequential(
            nn.MaxPool2d(2),
            two_convolutions(width, 2 * width),
            Dip(2 * width),
            Dip(2 * width),
            nn.ConvTranspose2d(2 * width, width, 2, stride=2),
        )
        self.fuse = nn.Sequential(two_convolutions(2 * width, width), MaxAttention(width))
        # The small start goes before the tanh. After it, training saturates the tanh to get any effect.
        self.noise_reduction = nn.Sequential(
            convolution(width, width), nn.ReLU(), nearly_constant(convolution(width, width), 0), nn.Tanh()
        )
        self.to_rgb = convolution(width, 3, 1)
        nn.init.constant_(self.to_rgb.get_parameter("bias"), start)

    def forward(self, features: Tensor) -> Tensor:
        reference = self.reference(features.contiguous(memory_format=torch.channels_last))
        fused = self.fuse(torch.cat([reference, self.detour(reference)], dim=1))
        return self.to_rgb(self.noise_reduction(fused))


class MultiscaleSharpening(nn.Module):
    """MS, equations 18 and 19: one gain for each high band, judged at three scales."""

    def __init__(self) -> None:
        super().__init__()
        self.scales = nn.ModuleList(convolution(9, 9, size) for size in (3, 5, 7))
        self.merge = nearly_constant(convolution(27, 9), 1)

    def forward(self, high: Tensor) -> Tensor:
        scales = [scale(high) for scale in self.scales]
        weighted = torch.cat([scale * global_max(scale) for scale in scales], dim=1)
        return high * global_max(self.merge(weighted))


class FrequencyCrossAttention(nn.Module):
    """FCA, equations 20 to 23: each band is weighed by a summary of the other."""

    def __init__(self) -> None:
        super().__init__()
        self.from_low = nearly_constant(convolution(3, 3, 1), 1)
        self.from_high = nearly_constant(convolution(9, 3, 1), 1)

    def forward(self, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        return (
            low * self.from_high(high.mean(dim=(2, 3), keepdim=True)),
            high * self.from_low(global_max(low)).repeat(1, 3, 1, 1),
        )


class LeftOut(nn.Module):
    """In an ablation, it takes a block's place and passes on what the block would have changed."""

    def __init__(self, results: int) -> None:
        super().__init__()
        self.results = results

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return inputs[0] if self.results == 1 else inputs[: self.results]


class FCANet(nn.Module):
    """Equations 1 to 10. Untrained, it changes next to nothing."""

    def __init__(self, width: int, without: Collection[str] = ()) -> None:
        super().__init__()

        # Parts are made even if they are left out, so that one seed starts the rest alike.
        def part(name: str, block: nn.Module, results: int = 1) -> nn.Module:
            return LeftOut(results) if name in without else block

        self.saturation_features = part("cp", convolution(1, 3))
        self.low_features = identity(convolution(3, 3))
        self.low_colour = part("cp", ColourPreserving())
        self.low_lightening = Lightening(width, start=0)
        self.high_features = convolution(9, 9)
        self.sharpening = part("ms", MultiscaleSharpening())
        self.cross_attention = part("fca", FrequencyCrossAttention(), results=2)
        self.high_merge = identity(convolution(18, 9))
        self.picture_features = identity(convolution(3, 3))
        self.picture_colour = part("cp", ColourPreserving())
        self.picture_lightening = Lightening(width, start=1)
        self.to_rgb = identity(convolution(3, 3, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        height, width = rgb.shape[2:]
        rgb = F.pad(rgb, [0, -width % 4, 0, -height % 4], mode="replicate")
        colour = self.saturation_features(saturation(rgb))
        return self.refine(self.enhance_bands(rgb, colour), rgb, colour)[..., :height, :width]

    def enhance_bands(self, rgb: Tensor, colour: Tensor) -> Tensor:
        """Equations 1 to 8."""
        low, high = swt(rgb)
        lightened, sharpened = self.cross_attention(
            self.low_lightening(self.low_colour(self.low_features(low), colour)),
            self.sharpening(self.high_features(high)),
        )
        return iswt(low + lightened, self.high_merge(torch.cat([high, sharpened], dim=1)))

    def refine(self, enhanced: Tensor, rgb: Tensor, colour: Tensor) -> Tensor:
        """Equations 9 and 10: a lightened copy of the input weighs the wavelet result."""
        weights = self.picture_lightening(self.picture_colour(self.picture_features(rgb), colour))
        return self.to_rgb(enhanced * weights)
