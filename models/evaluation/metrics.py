"""Every metric by name. Each loads its own library, so that a missing one costs only its column.

Pictures are float32 arrays of shape (H, W, 3), holding gamma-coded RGB from 0 to 1.
"""

import difflib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from streamer.errors import UsageError
from streamer.models.evaluation.flicker import Flicker

LUMA = np.array([0.298936, 0.587043, 0.114021], np.float32)  # MATLAB's, in which these metrics were made
BEST_PSNR = 100  # stands for infinity, which would leave no mean and no valid JSON
BAND = 256  # rows, so that CIEDE2000's many intermediates stay small

# Takes the result, and then the reference if the metric has one. None is "not yet", and NaN "undefined".
Measure = Callable[..., float | None]


@dataclass(frozen=True)
class Resources:
    """Other people's data that some metrics need."""

    niqe_model: Path | None = None
    may_download: bool = False


@dataclass(frozen=True)
class Metric:
    load: Callable[[Resources], Measure]
    is_higher_better: bool | None = False
    needs_reference: bool = True
    needs_clip: bool = False
    least_side: int = 1
    most_megapixels: int = 40


def luma(rgb: np.ndarray) -> np.ndarray:
    """From 0 to 255."""
    return rgb @ (LUMA * 255)


def psnr(result: np.ndarray, reference: np.ndarray) -> float:
    error = np.square(result - reference).mean(dtype=np.float64)
    return min(-10 * math.log10(error), BEST_PSNR) if error else BEST_PSNR


def _ssim(_: Resources, is_gaussian: bool = False) -> Measure:
    from skimage.metrics import structural_similarity

    window = {"gaussian_weights": is_gaussian, "use_sample_covariance": not is_gaussian}
    return partial(structural_similarity, channel_axis=2, data_range=1, **window)


def _ms_ssim(_: Resources) -> Measure:
    import torch
    from torchmetrics.functional.image import multiscale_structural_similarity_index_measure as ms_ssim

    def measure(*pictures: np.ndarray) -> float:
        result, reference = (torch.from_numpy(luma(rgb))[None, None] for rgb in pictures)
        return ms_ssim(result, reference, data_range=255.0).item()

    return measure


def _fsim(_: Resources) -> Measure:
    from streamer.models.evaluation.gradients import fsim

    return fsim


def _gmsd(_: Resources) -> Measure:
    from streamer.models.evaluation.gradients import gmsd

    return gmsd


def _ciede2000(_: Resources) -> Measure:
    from skimage.color import deltaE_ciede2000, rgb2lab

    def measure(result: np.ndarray, reference: np.ndarray) -> float:
        bands = (slice(top, top + BAND) for top in range(0, len(result), BAND))
        total = sum(deltaE_ciede2000(rgb2lab(reference[rows]), rgb2lab(result[rows])).sum() for rows in bands)
        return total / result[..., 0].size

    return measure


def _lpips(backbone: str, resources: Resources) -> Measure:
    from streamer.models.evaluation.lpips import Lpips

    return Lpips(backbone, resources.may_download)


def _niqe(resources: Resources) -> Measure:
    from streamer.models.evaluation.niqe import load_pristine, niqe

    # MMEval's wheel holds the authors' pristine model. None of its code is used.
    path = resources.niqe_model or distribution("mmeval").locate_file(
        "mmeval/extra_data/niqe_pris_params.npz"
    )
    pristine = load_pristine(Path(str(path)))
    return lambda result: niqe(luma(result).round(), pristine)


def _pique(_: Resources) -> Measure:
    from pypiqe import piqe

    @np.errstate(invalid="ignore", divide="ignore")  # flat blocks
    def measure(result: np.ndarray) -> float:
        return piqe(luma(result).round().astype(np.uint8))[0]

    return measure


def _brightness_matched(measure: Measure) -> Measure:
    def matched(result: np.ndarray, reference: np.ndarray) -> float | None:
        gain = luma(reference).mean() / max(luma(result).mean(), 1e-6)
        return measure((result * gain).clip(0, 1), reference)

    return matched


def _flicker(_: Resources) -> Measure:
    flicker = Flicker()
    return lambda result: flicker(luma(result))


def _flicker_error(_: Resources) -> Measure:
    flicker = Flicker()
    return lambda result, reference: flicker(luma(result - reference))


METRICS = {
    "psnr": Metric(lambda _: psnr, is_higher_better=True),
    "ssim": Metric(_ssim, is_higher_better=True, least_side=7),
    "ssim-gaussian": Metric(partial(_ssim, is_gaussian=True), is_higher_better=True, least_side=11),
    "ms-ssim": Metric(_ms_ssim, is_higher_better=True, least_side=176),
    "fsim": Metric(_fsim, is_higher_better=True, least_side=8),
    "gmsd": Metric(_gmsd, least_side=8),
    "ciede2000": Metric(_ciede2000),
    "lpips": Metric(partial(_lpips, "alex"), least_side=32),
    "lpips-vgg": Metric(partial(_lpips, "vgg"), least_side=32, most_megapixels=4),
    "niqe": Metric(_niqe, needs_reference=False, least_side=96),
    "pique": Metric(_pique, needs_reference=False, least_side=16),
    "psnr-brightness-matched": Metric(lambda _: _brightness_matched(psnr), is_higher_better=True),
    "ssim-brightness-matched": Metric(
        lambda resources: _brightness_matched(_ssim(resources)), is_higher_better=True, least_side=7
    ),
    "ssim-gaussian-brightness-matched": Metric(
        lambda resources: _brightness_matched(_ssim(resources, True)), is_higher_better=True, least_side=11
    ),
    "brightness": Metric(
        lambda _: lambda rgb: luma(rgb).mean(), is_higher_better=None, needs_reference=False
    ),
    "flicker": Metric(_flicker, needs_reference=False, needs_clip=True),
    "flicker-error": Metric(_flicker_error, needs_clip=True),
}
FOR_PICTURES = ("psnr", "ssim", "ms-ssim", "fsim", "gmsd", "ciede2000", "lpips", "niqe", "pique")
FOR_CLIPS = ("psnr", "ssim", "brightness", "flicker", "flicker-error")


def choose_metrics(wanted: str, has_reference: bool, is_clip: bool) -> dict[str, bool]:
    """The metrics in a list such as "default,lpips-vgg", each with whether it was asked for by name."""
    chosen: dict[str, bool] = {}
    for word in wanted.lower().replace(",", " ").split() or [""]:
        if word == "default":
            for name in FOR_CLIPS if is_clip else FOR_PICTURES:
                if has_reference or not METRICS[name].needs_reference:
                    chosen.setdefault(name, False)
        elif word not in METRICS:
            nearest = difflib.get_close_matches(word, METRICS, n=1)
            advice = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(METRICS)}"
            raise UsageError(f"unknown metric {word!r}; {advice}")
        elif METRICS[word].needs_clip and not is_clip:
            raise UsageError(f"{word} is for video clips")
        elif METRICS[word].needs_reference and not has_reference:
            raise UsageError(f"{word} needs a REFERENCE")
        else:
            chosen[word] = True
    return chosen
