"""Small folders of pairs, and a recipe that trains on them in a moment."""

import shlex
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image

from streamer.cli.parser import parse
from streamer.models.card import read_card
from streamer.models.storage import load_model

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


def write_all_data(root, recipes):
    """Whatever folders the recipes name, each with as few pictures as will do."""
    views = [view.size for recipe in recipes for view in recipe.views if view.pixel_for_pixel]
    pictures = scenes(3, tuple(np.max([(48, 36), *views], axis=0).tolist()))
    for dataset in (each for recipe in recipes for each in recipe.data + recipe.validation):
        for name, picture in enumerate(pictures):
            save(picture, root / dataset.high / f"{name}.bmp")
            for dark in filter(None, (dataset.low, dataset.dark_sample)):
                save(picture, root / dark / f"{name}.bmp", gain=0.2)


def run_train(line):
    """Without `main`, which would turn an error into an exit code."""
    command, options = parse(["train", "--device", "cpu", *shlex.split(line)])
    command.run(options)


def write_recipe(path, recipe):
    Path(path).write_text(yaml.safe_dump(recipe))


def tensors(weights):
    return load_model(weights)[0].state_dict()


def record(weights):
    return read_card(Path(weights)).training
