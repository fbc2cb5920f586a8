"""The planner's kernels against plain NumPy, and what it promises of a plan."""

from dataclasses import replace

import numpy as np
import pytest

from streamer.enhancement import planner
from streamer.enhancement.kernels import measures, sampling
from streamer.enhancement.noise import measure_noise
from streamer.enhancement.planner import Planner
from streamer.enhancement.scene import shrink
from streamer.media.frame import Colour
from tests.support.footage import frame_of, padded, scene, video_of


def plans(frames, every_frame):
    plan = Planner(strength=1, smoothing=1, denoise=1, every_frame=every_frame).plan
    return [plan(frame) for frame in frames]


@pytest.mark.parametrize("bits", [8, 10, 16])
def test_a_thumbnail_is_the_mean_of_its_samples(bits):
    frame = frame_of(scene(size=(160, 96)), noise=9, colour=Colour(bits=bits))
    small = np.empty((12, 20), np.float32)
    for plane, samples in enumerate([frame.planes[0][1::2, 1::2], *frame.planes[1:]]):
        shrink(frame, plane, into=small)
        means = samples.reshape(12, 4, 20, 4).mean(axis=(1, 3))
        assert small == pytest.approx(
            (means - frame.colour.zeros[plane]) / frame.colour.spans[plane], abs=1e-6
        )


@pytest.mark.parametrize("size", [(161, 121), (17, 15), (1, 1)])
def test_the_layout_of_planes_changes_nothing_and_compiles_nothing(size):
    frame = frame_of(scene(size=size) / 6, noise=2)
    backwards = tuple(np.asfortranarray(plane[::-1, ::-1])[::-1, ::-1] for plane in frame.planes)
    plain, *others = (
        plans([each], False)[0] for each in (frame, padded(frame), replace(frame, planes=backwards))
    )
    for other in others:
        assert np.array_equal(other.thumbnail, plain.thumbnail) and other.denoising == plain.denoising
    assert len(sampling.average_samples.signatures) == len(sampling.copy_patches.signatures) == 2


@pytest.mark.parametrize("share", [0, 0.5, 0.92])
def test_quantiles_match_a_sort(share):
    values = np.random.default_rng(0).uniform(-0.1, 1.1, (37, 53)).astype(np.float32)
    for each in (values, values.round(1), values * 0):
        expected = np.sort(each, axis=None)[int(share * each.size)]
        assert measures.quantile(each, share) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(16, 16), (8, 11)])
def test_patches_are_measured_as_numpy_would(shape):
    patches = np.random.default_rng(0).integers(60000, 60009, (*shape, 32)).astype(np.float32)
    textures, energies = np.empty((2, 3, 32), np.float32)
    exact = patches.astype(float)
    measures.find_textures(patches, 2, textures)
    measures.find_energies(patches, energies)

    grain = (abs(np.diff(exact, axis=1)) > 2).mean(axis=(0, 1))
    assert textures == pytest.approx(np.array([exact.mean(axis=(0, 1)), exact.var(axis=(0, 1)), grain]), 1e-5)
    for found, step in zip(energies, (1, 2, 4), strict=True):
        a, b, c, d = exact[step:, step:], exact[step:, :-step], exact[:-step, step:], exact[:-step, :-step]
        assert found == pytest.approx(np.square((a - b - c + d) / 2).mean(axis=(0, 1)), 1e-5)
        exact = (a + b + c + d) / 2


def test_asking_the_network_on_every_frame_measures_noise_no_more_often(monkeypatch):
    times = []
    monkeypatch.setattr(
        planner, "measure_noise", lambda frame, bars: times.append(frame.time) or measure_noise(frame, bars)
    )
    made = plans(video_of([scene() / 8] * 21, fps=10, noise=0.5), every_frame=True)
    assert times == [0, 1, 2]
    assert len({plan.thumbnail.tobytes() for plan in made}) == 21


def test_a_plan_holds_plain_floats():
    backlit = np.full((96, 160, 3), 0.95)
    backlit[20:, 40:120] = 0.1
    boxed = np.pad(scene() / 6, ((16, 16), (0, 0), (0, 0)))
    for plan in plans(video_of([backlit, backlit, boxed, boxed, boxed * 0]), every_frame=False):
        numbers = [plan.fill, plan.progress, plan.amount, plan.dither, plan.spotlight, *plan.bars]
        numbers += [number for each in plan.denoising for number in (*each[:3], *each.thresholds)]
        assert {type(number) for number in numbers} == {float}


def test_the_same_noise_is_removed_harder_from_a_darker_picture():
    dark, dim = (
        plans([frame_of(np.full((96, 160, 3), level), noise=2)], False)[0].denoising[0].variance
        for level in (0.03, 0.2)
    )
    assert dark > 1.5 * dim
