"""The two camera recipes, on a camera that is unlike any in the simulation."""

import numpy as np
import pytest

from streamer import Enhancer
from streamer.models.evaluation.metrics import psnr
from tests.support.clips import write_clip
from tests.support.footage import photograph
from tests.support.training_pairs import run_train

PHOTO = photograph("astronaut", (200, 96)) ** 0.6 * 255  # brighter than the default's taste


def lit(shift):
    return PHOTO[:, shift : shift + 128].astype(np.uint8)


def dark(shift):
    noise = np.random.default_rng(shift).normal(0, 1, (96, 128, 3))
    return (lit(shift) * [0.2, 0.17, 0.13] + 6 + noise).astype(np.uint8)


@pytest.mark.parametrize(("recipe", "dark_from"), [("camera", 0), ("camera-unpaired", 20)])
def test_it_beats_the_default_on_frames_that_it_has_not_seen(recipe, dark_from, here):
    for name, record, start in (("lit", lit, 0), ("dark", dark, dark_from)):
        (here / "porch" / name).mkdir(parents=True)
        write_clip(here / f"porch/{name}/take.mp4", map(record, range(start, start + 40, 4)))
    small = "pool=16 views.0.batch=4 validation_pictures=2 data.0.frames=10 data.1.frames=10"
    run_train(f"{recipe} --data porch --steps 50 " + " ".join(f"--set {each}" for each in small.split()))
    default, tuned = (
        psnr(Enhancer(model=model)(dark(70)) / 255, lit(70) / 255)
        for model in ("dadnet", f"runs/{recipe}/best.safetensors")
    )
    assert tuned > default + 1
