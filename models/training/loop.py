"""The training loop: resumable, and keeping the weights that do best on held-out scenes."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from streamer.errors import UsageError
from streamer.models.network import Network
from streamer.models.storage import Card, load_weights, save_weights
from streamer.models.training.data import Batch, Corpus
from streamer.models.training.losses import weighted_loss
from streamer.models.training.recipe import Recipe
from streamer.outputs import completed

CHECKPOINT_VERSION = 1
WARM_UP = 0.03  # share of the steps


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Vanishing gradients make a CPU many times slower. Threads inherit this, so it must come first."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_denormals_flushed()
def train(
    recipe: Recipe,
    data: Path,
    run: Path,
    device: torch.device,
    report: Callable[[str], None] = print,
    compiled: bool = False,
) -> Path:
    """Train into the folder `run`, going on from its checkpoint if it has one. Returns the weights."""
    torch.manual_seed(recipe.seed)
    network = Network(recipe.network).to(device)
    optimizer = torch.optim.Adam(network.parameters(), weight_decay=recipe.weight_decay)
    checkpoint, weights = run / "checkpoint.pt", run / "best.safetensors"
    done, best_db, seconds = 0, -math.inf, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        if saved["version"] > CHECKPOINT_VERSION:
            raise UsageError(f"{checkpoint} was made by a newer streamer: upgrade to resume it")
        if Recipe.parse(saved["recipe"], origin=checkpoint) != recipe:
            raise UsageError(f"{run} holds a run of another recipe: choose another --out")
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        done, best_db, seconds = saved["step"], saved["best_db"], saved["seconds"]
        report(f"resuming after step {done}")
    elif weights.exists():
        raise UsageError(f"{weights} exists, with no checkpoint to resume: choose another --out")
    elif recipe.start_from:
        start, card = load_weights(recipe.start_from)
        if card.architecture != recipe.network:
            raise UsageError(f"{recipe.start_from} is not the recipe's network: it has {card.architecture}")
        network.load_state_dict(start.state_dict())

    def loss(dark: Tensor, lit: Tensor) -> Tensor:
        return weighted_loss(network(dark), lit, recipe.loss)

    if compiled:
        torch._dynamo.config.cache_size_limit = max(8, len(recipe.views))
    step_loss = torch.compile(loss, dynamic=False) if compiled else loss

    corpus = Corpus(recipe, data)
    validation = corpus.validation_batches()
    run.mkdir(parents=True, exist_ok=True)
    started = time.monotonic() - seconds

    def save_checkpoint(step: int) -> None:
        state = {
            "version": CHECKPOINT_VERSION,
            "recipe": recipe.model_dump(mode="json"),
            "network": network.state_dict(),
            "optimizer": optimizer.state_dict(),
            "step": step,
            "best_db": best_db,
            "seconds": time.monotonic() - started,
        }
        with completed(checkpoint) as partial:
            torch.save(state, partial)

    save_checkpoint(done)
    for step in range(done + 1, recipe.steps + 1):
        _learn(network, step_loss, optimizer, recipe, step, corpus.batch(step))
        if step % recipe.validate_every and step < recipe.steps:
            continue
        scores = [_psnr(network, batches) for batches in validation]
        decibels = float(np.average(scores, weights=[dataset.share for dataset in recipe.data]))
        if decibels > best_db:
            best_db = decibels
            record = {"recipe": recipe.model_dump(mode="json"), "step": step, "held_out_db": scores}
            record |= {"device": device.type, "torch": str(torch.__version__)}
            save_weights(
                weights, network, Card(architecture=recipe.network, mode=recipe.mode, training=record)
            )
        save_checkpoint(step)
        minutes = (time.monotonic() - started) / 60
        report(
            f"step {step}/{recipe.steps}, {minutes:.1f} min: held out {decibels:.2f} dB "
            f"({', '.join(f'{score:.2f}' for score in scores)}), best {best_db:.2f}"
        )
    return weights


def _learn(
    network: Network,
    loss: Callable[[Tensor, Tensor], Tensor],
    optimizer: torch.optim.Optimizer,
    recipe: Recipe,
    step: int,
    batch: Batch,
) -> None:
    network.train()
    if recipe.frozen_batch_norm:
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
    progress = step / (recipe.steps + 1)
    for group in optimizer.param_groups:
        group["lr"] = recipe.learning_rate * min(progress / WARM_UP, math.cos(progress * math.pi / 2) ** 2)
    dark, lit = (pictures.to(next(network.parameters()).device) for pictures in batch)
    optimizer.zero_grad()
    loss(dark, lit).backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
    optimizer.step()


@torch.no_grad()
def _psnr(network: Network, batches: list[Batch]) -> float:
    """The mean over pictures, capped at 30 dB so that unchanged well-lit ones don't decide it."""
    device = next(network.eval().parameters()).device
    errors = torch.cat(
        [(network(dark.to(device)) - lit.to(device)).square().mean(dim=(1, 2, 3)) for dark, lit in batches]
    )
    return float(-10 * errors.clamp(min=1e-3).log10().mean())
