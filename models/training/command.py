"""`streamer train`."""

import argparse
from functools import partial
from pathlib import Path

from streamer.models.training.recipe import load_recipe


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("streamer train", description="Train a network. Run it again to resume.")
    parser.add_argument("recipe", help="dadnet, fcanet, or a YAML file")
    parser.add_argument(
        "--data", type=Path, default="data", help="where the recipe's paths start (default: data)"
    )
    parser.add_argument("--out", type=Path, help="the run's folder (default: runs/RECIPE)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda[:N] or mps")
    parser.add_argument("--compile", action="store_true", help="use torch.compile; it needs a C++ compiler")
    options = parser.parse_args(arguments)
    recipe = load_recipe(options.recipe)

    from streamer.models.devices import choose_device
    from streamer.models.training.loop import train

    run = options.out or Path("runs", Path(options.recipe).stem)
    weights = train(
        recipe, options.data, run, choose_device(options.device), partial(print, flush=True), options.compile
    )
    print(f"Use the result with: streamer --model {weights} in.mp4 out.mp4")
