"""Runs the chosen metrics on one result after another, and keeps account of every missing number."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from streamer.errors import Unavailable
from streamer.models.evaluation.metrics import METRICS, Measure, Resources


class Scorer:
    def __init__(self, names: Iterable[str], resources: Resources) -> None:
        self.measures: dict[str, Measure] = {}
        self.unavailable: dict[str, str] = {}  # why, by metric
        self.gaps: dict[str, list[str]] = defaultdict(list)  # rows, by what they lack and why
        for name in names:
            try:
                self.measures[name] = METRICS[name].load(resources)
            except ModuleNotFoundError as error:
                self.unavailable[name] = f"it needs {error.name}: in the clone, run pip install '.[evaluate]'"
            except (ImportError, Unavailable) as error:  # OpenCV does not import without libGL
                self.unavailable[name] = str(error)

    def __call__(self, row: str, result: np.ndarray, reference: np.ndarray | None) -> dict[str, float]:
        """Score a uint8 or uint16 result. With no reference, only the metrics that need none are run."""
        pictures = [as_floats(rgb) for rgb in (result, reference) if rgb is not None]
        height, width = result.shape[:2]
        scores = {}
        for name, measure in self.measures.items():
            metric = METRICS[name]
            if metric.needs_reference and reference is None:
                continue
            if min(height, width) < metric.least_side:
                self.gaps[f"{name} needs sides of {metric.least_side} pixels"].append(row)
            elif height * width > metric.most_megapixels * 10**6:
                self.gaps[f"{name} takes up to {metric.most_megapixels} megapixels"].append(row)
            elif (score := measure(*pictures[: 1 + metric.needs_reference])) is not None:
                if math.isfinite(score):
                    scores[name] = float(score)
                else:
                    self.gaps[f"{name} needs more texture or a larger picture"].append(row)
        return scores


def as_floats(rgb: np.ndarray) -> np.ndarray:
    return rgb / np.float32(np.iinfo(rgb.dtype).max)
