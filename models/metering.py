"""A first, global lift ahead of the network, like a camera's automatic exposure.

Footage needs anything from no gain to thirty times. A small network that starts from a roughly
exposed picture can spend itself on local light, contrast and colour. Neither paper has this step,
so weights record how much of it they use. Changing a constant here changes what stored weights mean.
"""

from torch import Tensor

from streamer.models.shrinking import shrink_to
from streamer.models.tone import lift

WELL_LIT = 0.46


def meter(rgb: Tensor, share: float) -> Tensor:
    """Restore `share` of each picture's missing stops. The rest tells the network how dark it was."""
    patches = shrink_to(rgb.mean(dim=1), (24, 24)).flatten(1).float()
    # The brightest eighth counts for no more than its lower edge, so a lamp moves the level little.
    patches = patches.minimum(patches.sort(dim=1).values[:, 7 * 24 * 24 // 8, None])
    # Each patch counts by its own brightness, so a lit face is not blown out for a black room's sake.
    level = patches.square().sum(dim=1) / (patches.sum(dim=1) + 1e-3)
    gain = (WELL_LIT / (level + 0.005)).clamp(min=1) ** share
    return lift(rgb, gain.to(rgb.dtype)[:, None, None, None])
