import os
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


def test_bgr_gives_the_same_picture():
    assert (
        np.abs(Enhancer(channels="bgr")(NIGHT[..., ::-1])[..., ::-1] - Enhancer()(NIGHT).astype(int)).max()
        <= 1
    )
    with pytest.raises(UsageError, match="'rgb' or 'bgr'"):
        Enhancer(channels="yuv")


@pytest.mark.parametrize("grey", [NIGHT[:95, :159, 1], NIGHT[..., 1:2]])
def test_grey_comes_back_grey(grey):
    lit = Enhancer()(grey)
    assert lit.shape == grey.shape
    assert np.abs(np.atleast_3d(lit) - Enhancer()(np.dstack([grey] * 3)).astype(int)).max() <= 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_batch_of_tensors_is_successive_frames(dtype):
    arrays, enhancer = [np.roll(NIGHT, shift, axis=1) for shift in range(3)], Enhancer()
    batch = (torch.from_numpy(np.stack(arrays)).movedim(-1, 1) / 255).to(dtype)
    lit = Enhancer()(batch)
    assert (lit.shape, lit.dtype, lit.device) == (batch.shape, dtype, batch.device)
    assert np.abs(255 * lit.movedim(1, -1).float().numpy() - [enhancer(each) for each in arrays]).max() < 1.5
    assert torch.equal(Enhancer()(batch[0]), lit[0])
    for wrong, complaint in ((batch * 255, "from 0 to 1"), (batch.movedim(1, -1), "N, 3, H, W")):
        with pytest.raises(UsageError, match=complaint):
            enhancer(wrong)


def test_streams_have_their_own_memory_and_controls():
    first, alone, dimmer = Enhancer(), Enhancer(), (NIGHT * 0.85).astype(np.uint8)
    second = first.stream()
    second.strength = 0
    for picture in (NIGHT, dimmer):
        assert np.array_equal(second(DAY // 9), DAY // 9)
        assert np.array_equal(first(picture), alone(picture))
    assert (first.strength, second.strength) == (1, 0)


@pytest.mark.parametrize(("name", "value"), [("strength", 2), ("model", "fcanet"), ("compare", True)])
def test_what_cannot_be_obeyed_is_refused(name, value):
    with pytest.raises(UsageError, match=name):
        setattr(Enhancer(), name, value)


def test_a_buffer_may_be_filled_again_and_daylight_comes_back_as_a_copy():
    rng, buffer, reusing, fresh = np.random.default_rng(0), NIGHT.copy(), Enhancer(), Enhancer()
    for _ in range(3):
        buffer[:] = NIGHT + rng.integers(5, size=NIGHT.shape)
        assert np.array_equal(reusing(buffer), fresh(buffer.copy()))
    assert np.array_equal(lit := fresh(DAY), DAY) and not np.shares_memory(lit, DAY)


def test_the_default_needs_no_torch_or_codecs_and_leaves_nothing_at_home(tmp_path):
    """ONNX Runtime would store an identifier there, for its telemetry."""
    program = """
import sys
sys.modules.update(dict.fromkeys(["torch", "av", "cv2", "kornia"]))
import numpy, streamer
dark = numpy.random.default_rng(0).integers(5, 30, (8, 8, 3), numpy.uint8).repeat(8, 0).repeat(8, 1)
assert streamer.Enhancer(device="cpu", exposure=0.1)(dark).mean() > dark.mean()
"""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    subprocess.run([sys.executable, "-c", program], check=True, env=kept | {"HOME": str(tmp_path)})
    assert list(tmp_path.iterdir()) == []


def test_strength_runs_from_the_input_to_the_full_result():
    none, half, full = (Enhancer(strength=strength)(NIGHT) for strength in (0, 0.5, 1))
    assert np.array_equal(none, NIGHT)
    assert half.mean() == pytest.approx((none.mean() + full.mean()) / 2, rel=0.05)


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
    Enhancer(model="dadnet-lol", mode="guided")(NIGHT)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 3


@pytest.mark.parametrize("array", [NIGHT / 255, NIGHT[0, 0], NIGHT[:0], np.zeros((4, 4, 4), np.uint8)])
def test_other_arrays_are_refused(array):
    with pytest.raises(UsageError, match=r"\(H, W, 3\)"):
        Enhancer()(array)


def test_a_missing_device_is_an_error_at_construction():
    with pytest.raises(UsageError, match="no cuda:99"):
        Enhancer(device="cuda:99")


def test_native_mode_says_what_would_fit(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 4_000_000)
    with pytest.raises(StreamerError, match=r"160x96 needs .* up to \d+x\d+ would fit, or use --mode guided"):
        Enhancer(mode="native")(NIGHT)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on address space")
def test_native_mode_heeds_a_memory_cap():
    program = """
import resource, numpy, psutil, streamer
enhancer = streamer.Enhancer(mode="native", device="cpu")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
try:
    enhancer(numpy.random.default_rng(0).integers(5, 30, (1080, 1920, 3), numpy.uint8))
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
