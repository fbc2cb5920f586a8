"""The samples against reference pictures, so that no change can spoil the look unseen.

If a change is meant, run `python -m tests.enhancement.test_references`, and judge the new pictures by eye.
"""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from streamer import Enhancer

SAMPLES, REFERENCES = Path(__file__).parents[2] / "samples", Path(__file__).parent / "references"
CASES = [("dark.mp4", "dadnet"), ("dark.jpg", "dadnet"), ("dark.mp4", "fcanet")]
FRAMES = 20
CENTRE = np.s_[40:232, 128:384]  # pixel for pixel, so that noise and softness count too


def last_picture(sample, model):
    enhancer = Enhancer(model=model, device="cpu")
    with av.open(SAMPLES / sample) as file:
        for frame, _ in zip(file.decode(video=0), range(FRAMES), strict=False):
            picture = enhancer(frame.to_ndarray(format="rgb24"))
    return picture[CENTRE]


def reference(sample, model):
    return REFERENCES / f"{sample}-{model}.png"


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_a_sample_looks_as_it_did(case):
    errors = last_picture(*case).astype(float) - Image.open(reference(*case))
    assert np.abs(errors.mean(axis=(0, 1))).max() < 1.5
    assert errors.std() < 2


if __name__ == "__main__":
    REFERENCES.mkdir(exist_ok=True)
    for case in CASES:
        Image.fromarray(last_picture(*case)).save(reference(*case), optimize=True)
