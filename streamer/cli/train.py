"""`streamer train`."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from streamer.cli.console import notes_shown, status_line
from streamer.errors import StreamerError, UsageError
from streamer.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Train a network. Run it again to resume."
    add = parser.add_argument
    add(
        "recipe",
        help="a YAML file, a shipped recipe such as dadnet or fcanet-paper, or a run's checkpoint.pt",
    )
    add("--data", type=Path, default="data", help="where the recipe's paths start (default: data)")
    add("--out", type=Path, help="the run's folder (default: runs/RECIPE)")
    add("--device", default="auto", help="auto, cpu, cuda[:N] or mps")
    add("--minutes", type=float, help="pause after this long")
    add("--compile", action="store_true", help="use torch.compile; it needs a C++ compiler")
    add("--tensorboard", action="store_true", help="write curves and sample pictures into the run's folder")
    add("--workers", type=int, help="threads that draw batches ahead (default: 0 on a CPU, else 4)")
    add("--cache-gb", type=float, default=4, help="memory for pictures; the rest stay on disk (default: 4)")


def run(options: argparse.Namespace) -> bool:
    for name in ("minutes", "workers", "cache_gb"):
        if not (getattr(options, name) or 0) >= 0:
            raise UsageError(f"--{name.replace('_', '-')} should be 0 or more")
    if options.tensorboard and find_spec("tensorboard") is None:
        raise UsageError("--tensorboard needs one more package: pip install '.[tensorboard]' in the clone")

    import torch

    from streamer.models.devices import choose_device
    from streamer.models.training.loop import train
    from streamer.models.training.recipe import load_recipe
    from streamer.models.training.run import recipe_of

    named, device = Path(options.recipe), torch.device(choose_device(options.device))
    if named.suffix == ".pt":
        recipe, folder = recipe_of(named), named.parent
    else:
        recipe, folder = load_recipe(options.recipe), Path("runs", named.stem)
    is_follower = "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0"
    # The status line takes over standard output, which is right only if that is the terminal too.
    lines = None if sys.stdout.isatty() else sys.stdout
    try:
        with notes_shown(quiet=is_follower), status_line(quiet=is_follower) as show:
            weights = train(
                recipe,
                options.data,
                options.out or folder,
                device,
                lambda line: print(line, file=lines, flush=True),
                options.compile,
                minutes=options.minutes,
                tensorboard=options.tensorboard,
                workers=(0 if device.type == "cpu" else 4) if options.workers is None else options.workers,
                cache_gb=options.cache_gb,
                show=show,
            )
    except torch.OutOfMemoryError:
        raise StreamerError(f"{device} is out of memory: use smaller batches, views or pictures") from None
    if not is_follower:
        print(f"Use the result with: streamer --model {printable(str(weights))} in.mp4 out.mp4")
    return True
