"""What happens between steps: validating, keeping the best weights, and checkpoints."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from streamer.errors import StreamerError
from streamer.models.training.data import TrainingData
from streamer.models.training.learner import Learner
from streamer.models.training.run import Run
from streamer.models.training.validation import validate

if TYPE_CHECKING:
    from streamer.models.training.curves import Curves

CHECKPOINT_SECONDS = 60


class Checkpointer:
    def __init__(
        self,
        run: Run,
        learner: Learner,
        datasets: TrainingData,
        best_db: float,
        seconds: float,
        report: Callable[[str], None],
    ) -> None:
        self._run, self._learner, self._datasets, self._report = run, learner, datasets, report
        self._best_db, self._started = best_db, time.monotonic() - seconds
        self._saved_at = time.monotonic()
        self.curves: Curves | None = None

    def after(self, step: int, loss: float, rate: float) -> None:
        if self.curves:
            self.curves.add_step(step, loss, rate)
        if step % self._datasets.recipe.validate_every == 0 or step == self._datasets.steps:
            self._validate(step)
        elif time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
            self.save(step)

    def save(self, step: int) -> None:
        self._run.save(
            self._learner.network,
            self._learner.optimizer,
            step,
            steps=self._datasets.steps,
            best_db=self._best_db,
            seconds=time.monotonic() - self._started,
            pictures=self._datasets.fingerprint,
        )
        self._saved_at = time.monotonic()

    def _validate(self, step: int) -> None:
        network = self._learner.network
        scores = validate(self._learner.objective, self._datasets)
        check_finite(scores.decibels, step, self._run)
        if step >= self._datasets.recipe.best_from * self._datasets.steps and scores.decibels > self._best_db:
            self._best_db = scores.decibels
            if self._datasets.recipe.keep == "best":
                self._run.save_weights(self._run.best, network, step=step, held_out_db=scores.of_each_set)
        if self.curves:
            self.curves.add_scores(step, scores)
        self.save(step)  # last, so that a run killed before it does the rest again
        minutes = (time.monotonic() - self._started) / 60
        best = f", best {self._best_db:.2f}" if math.isfinite(self._best_db) else ""
        self._report(f"step {step}/{self._datasets.steps}, {minutes:.1f} min: held out {scores}{best}")


def check_finite(value: float, step: int, run: Run) -> None:
    if not math.isfinite(value):
        kept = f"; {run.best} has the best weights from before" if run.best.exists() else ""
        raise StreamerError(
            f"training diverged at step {step}: try a lower learning_rate and another --out{kept}"
        )
