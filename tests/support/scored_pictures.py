"""The inputs on which other implementations gave the figures in `test_metrics.py`."""

import numpy as np
import torch
from scipy import ndimage
from skimage import data


def photo_pair(height=401, width=455):
    """A darker, blurred, tinted and noisy copy of a photograph, and the photograph, both as uint8."""
    photo = data.astronaut()[:height, :width]
    noise = np.random.RandomState(0).normal(0, 5, photo.shape)
    spoilt = ndimage.gaussian_filter(photo * [0.9, 0.8, 0.6], (1, 1, 0)) + noise
    return spoilt.round().clip(0, 255).astype(np.uint8), photo


def random_backbone(layers):
    """Weights for `layers`, named as in an ImageNet classifier."""
    random = np.random.RandomState(0)
    return {
        f"features.{name}": torch.from_numpy(
            random.normal(0, (2 / like[0].numel()) ** 0.5, like.shape)
        ).float()
        / (20 if name.endswith("bias") else 1)
        for name, like in layers.state_dict().items()
    }
