"""The training loop: resumable, and keeping the weights that do best on held-out scenes."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import torch

from streamer.errors import UsageError
from streamer.models.devices import describe_device
from streamer.models.training.checkpointer import Checkpointer, check_finite
from streamer.models.training.data import TrainingData
from streamer.models.training.distributed import ProcessGroup, joined
from streamer.models.training.learner import Learner, learning_rate
from streamer.models.training.recipe import Recipe
from streamer.models.training.run import Run
from streamer.models.training.validation import check_memory

PACE_STEPS = 200  # the latest ones, as compiling and a change of view make older ones no guide


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Vanishing gradients make a CPU many times slower. Threads inherit this, so it must come first."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _ignore(line: str) -> None:
    pass


@_denormals_flushed()
def train(
    recipe: Recipe,
    data: Path,
    folder: Path,
    device: torch.device,
    report: Callable[[str], None] = print,
    compiled: bool = False,
    *,
    minutes: float | None = None,
    tensorboard: bool = False,
    workers: int = 0,
    cache_gb: float = math.inf,
    show: Callable[[str], None] = _ignore,
) -> Path:
    """Train into `folder`, going on from its checkpoint if it has one. Returns the weights.

    `report` gets lines worth keeping, and `show` the progress in between.
    """
    called = time.monotonic()
    with ExitStack() as stack:
        group, run = stack.enter_context(joined(device)), Run(folder, recipe)
        if group.leads:
            stack.enter_context(run.claimed())
        else:
            report = show = _ignore
        saved = group.from_leader(run.load() if group.leads else {})
        recipe = saved["recipe"]
        if saved["step"]:
            report(f"resuming after step {saved['step']}")
        learner = Learner(recipe, saved, group, compiled)
        datasets = TrainingData(recipe, data, learner.objective.sample, cache_gb, show)
        if saved["step"] and saved.get("pictures", datasets.fingerprint) != datasets.fingerprint:
            raise UsageError(
                f"the pictures have changed since {folder} began, and so would the split: "
                "put them back, or start_from its weights with another --out"
            )
        if saved["step"] > datasets.steps:
            raise UsageError(
                f"{folder} has had {saved['step']} steps, which is more than {datasets.steps}: "
                "give more --steps, or another --out"
            )
        if group.from_leader(datasets.fingerprint) != datasets.fingerprint:
            raise UsageError(f"{data} does not hold the same pictures on every machine")
        check_memory(learner.network, datasets, group.device)
        logging.getLogger("streamer").info(_plan(learner, datasets, group))
        steps = range(saved["step"] + 1, datasets.steps + 1)
        checkpointer = Checkpointer(run, learner, datasets, saved["best_db"], saved["seconds"], report)
        if group.leads:
            if tensorboard:
                from streamer.models.training.curves import Curves

                checkpointer.curves = stack.enter_context(Curves(folder / "tensorboard", steps.start))
            checkpointer.save(saved["step"])

        times: deque[float] = deque(maxlen=PACE_STEPS)
        for step, batch in zip(steps, datasets.batches(steps, workers), strict=True):
            rate = learning_rate(recipe, step, datasets.steps)
            loss = learner.learn(batch, rate)
            check_finite(loss, step, run)
            if group.leads:
                checkpointer.after(step, loss, rate)
            times.append(time.monotonic())
            show(f"step {step}/{datasets.steps}, loss {loss:.4f}{_time_to_go(times, datasets.steps - step)}")
            if minutes is None or step == datasets.steps:
                continue
            if group.from_leader(time.monotonic() >= called + 60 * minutes):
                if group.leads:
                    checkpointer.save(step)  # unvalidated, or pausing could change which weights are kept
                report(f"out of time after step {step}/{datasets.steps}: run it again to go on")
                break
    return run.best if run.best.exists() else run.last


def _time_to_go(times: deque[float], steps_left: int) -> str:
    if len(times) < 2:
        return ""
    seconds = (times[-1] - times[0]) / (len(times) - 1) * steps_left
    return f", {timedelta(seconds=round(seconds))} to go at this pace"


def _plan(learner: Learner, datasets: TrainingData, group: ProcessGroup) -> str:
    trained, held = (sum(map(len, sets)) for sets in (datasets.training, datasets.validation))
    parameters = sum(parameter.numel() for parameter in learner.network.parameters())
    return (
        f"training {parameters:,} parameters for {datasets.steps} steps on {trained} pictures, "
        f"with {held} held out, on {describe_device(group.device)}"
        f"{f' in {group.size} processes' if group.size > 1 else ''}, "
        f"in {'bfloat16' if learner.objective.is_mixed else 'float32'}"
    )
