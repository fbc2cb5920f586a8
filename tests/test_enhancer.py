import subprocess
import sys

import numpy as np
import pytest
import torch

from streamer import Enhancer, StreamerError, UsageError
from streamer.models import memory
from tests.support.footage import scene

DAY = (scene() * 255).astype(np.uint8)
NIGHT = DAY // 4


@pytest.mark.parametrize("model", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mode", ["guided", "native"])
def test_a_dark_array_comes_back_close_to_the_lit_scene(model, mode):
    dark = NIGHT.copy()
    lit = Enhancer(model=model, mode=mode)(dark)
    assert (lit.shape, lit.dtype) == (dark.shape, np.uint8)
    assert np.abs(lit - DAY.astype(int)).mean() < 30
    assert np.array_equal(dark, NIGHT)


def test_sixteen_bits_and_reversed_views_work():
    deep = Enhancer()(NIGHT.astype(np.uint16) * 257)
    assert deep.dtype == np.uint16
    assert len(np.unique(deep)) > 1000
    assert np.array_equal(Enhancer()(NIGHT[..., ::-1].copy()[..., ::-1]), Enhancer()(NIGHT))


def test_strength_runs_from_the_input_to_the_full_result():
    none, half, full = (Enhancer(strength=strength)(NIGHT) for strength in (0, 0.5, 1))
    assert np.array_equal(none, NIGHT)
    assert half.mean() == pytest.approx((none.mean() + full.mean()) / 2, abs=2)


def test_reset_forgets_the_frames_before():
    enhancer, dimmer = Enhancer(), (NIGHT * 0.85).astype(np.uint8)
    enhancer(NIGHT)
    assert not np.array_equal(enhancer(dimmer), Enhancer()(dimmer))
    enhancer.reset()
    assert np.array_equal(enhancer(dimmer), Enhancer()(dimmer))


def test_a_clock_that_stands_still_is_as_good_as_none():
    timed, untimed = Enhancer(), Enhancer()
    for light in np.linspace(1, 1.5, 6):
        dark = (NIGHT * light).astype(np.uint8)
        assert np.array_equal(timed(dark, time=0), untimed(dark))


def test_the_callers_torch_threads_are_left_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    Enhancer()(NIGHT)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 3


@pytest.mark.parametrize("array", [NIGHT / 255, NIGHT[..., 0], NIGHT[:0], np.zeros((4, 4, 4), np.uint8)])
def test_other_arrays_are_refused(array):
    with pytest.raises(UsageError, match=r"\(H, W, 3\)"):
        Enhancer()(array)


def test_a_missing_device_is_an_error_at_construction():
    with pytest.raises(UsageError, match="no cuda:99"):
        Enhancer(device="cuda:99")


def test_native_mode_says_what_would_fit(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 4_000_000)
    with pytest.raises(StreamerError, match=r"160x96 needs .* up to 99x59 would fit, or use --mode guided"):
        Enhancer(mode="native")(NIGHT)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on address space")
def test_native_mode_heeds_a_memory_cap():
    program = """
import resource, numpy, psutil, streamer
enhancer = streamer.Enhancer(mode="native", device="cpu")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
try:
    enhancer(numpy.full((1080, 1920, 3), 20, numpy.uint8))
except streamer.StreamerError as error:
    print(error)
"""
    assert (
        "would fit" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    )


def test_a_setting_that_is_not_of_the_picture_is_refused_unless_a_file_holds_it():
    with pytest.raises(UsageError, match="'camera' has no effect here"):
        Enhancer(camera=0)
    assert np.array_equal(Enhancer(config="archive")(NIGHT), Enhancer(refresh="every")(NIGHT))
