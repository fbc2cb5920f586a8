"""Curves and sample pictures for TensorBoard."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from streamer.models.training.validation import Scores


class Curves(SummaryWriter):
    def __init__(self, folder: Path, first_step: int) -> None:
        # Purging hides what a killed run logged after its last checkpoint.
        super().__init__(str(folder), purge_step=first_step, flush_secs=10)

    def add_step(self, step: int, loss: float, learning_rate: float) -> None:
        self.add_scalar("training/loss", loss, step)
        self.add_scalar("training/learning_rate", learning_rate, step)

    def add_scores(self, step: int, scores: Scores) -> None:
        self.add_scalar("validation/psnr", scores.decibels, step)
        for number, (score, sample) in enumerate(zip(scores.of_each_set, scores.samples, strict=True), 1):
            self.add_scalar(f"validation/psnr_of_set_{number}", score, step)
            self.add_image(f"dark_result_target/set_{number}", sample, step)
        self.flush()
