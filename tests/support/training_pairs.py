"""Small folders of pairs, and a recipe that trains on them in a moment."""

import numpy as np
import torch
from PIL import Image

CPU = torch.device("cpu")
RECIPE = {
    "network": {"name": "dadnet", "width": 2},
    "data": [{"low": "low", "high": "high"}],
    "views": [{"size": [16, 12], "batch": 4}],
    "steps": 6,
    "validate_every": 3,
    "validation_pictures": 4,
    "learning_rate": 0.01,
}
MIXED = RECIPE | {"data": [*RECIPE["data"], {"high": "high"}]}


def scenes(count, size=(48, 36), seed=0):
    rng = np.random.default_rng(seed)
    return [Image.fromarray(rng.integers(40, 220, (6, 8, 3), np.uint8)).resize(size) for _ in range(count)]


def save(picture, path, gain=1, offset=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.point(lambda value: int(value * gain) + offset).save(path)


def write_pairs(root):
    """Eight scenes, each shot twice, and at a third of the brightness."""
    for scene, picture in enumerate(scenes(8)):
        for shot in range(2):
            save(picture, root / f"high/{scene}-{shot}.png", offset=9 * shot)
            save(picture, root / f"low/{scene}-{shot}.png", gain=1 / 3)
    return root
