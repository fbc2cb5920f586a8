"""The CPU kernels against the torch code that was trained."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamer.enhancement import engine
from streamer.enhancement.backends.kernels.sweep import sweep
from streamer.media.frame import BT601, BT709, BT2020, Colour, RgbFrame
from streamer.system.compiling import compiled
from tests.support.footage import enhanced, largest_difference, open_feed, padded, scene, through, video_of
from tests.support.torch_feed import torch_feed


def moving(size):
    pictures = [np.roll(scene(size=size), shift, axis=1) / 7 for shift in (0, 0, 1, 3)]
    for picture in pictures:
        picture[3:5, 3:6] = (1, 0.2, 0.1)
    return pictures


def assert_backends_agree(frames, **how):
    fused = enhanced(frames, exposure=0.5, warmth=0.2, **how)
    assert largest_difference(fused, through(torch_feed(exposure=0.5, warmth=0.2, **how), frames)) <= 1
    assert largest_difference(fused, frames) > 3


@settings(max_examples=30)
@example(size=(1, 1), steps=(2, 2), colour=Colour(), denoise=1, noise=2)
@example(size=(321, 181), steps=(2, 2), colour=Colour(), denoise=1, noise=2)
@example(size=(200, 150), steps=(1, 1), colour=Colour(bits=16), denoise=2, noise=0)
@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 60)),
    steps=st.sampled_from([(2, 2), (1, 2), (2, 1), (1, 1)]),
    colour=st.builds(
        Colour, st.sampled_from([BT601, BT709, BT2020]), st.booleans(), st.sampled_from([8, 10, 16])
    ),
    denoise=st.sampled_from([0, 1, 2]),
    noise=st.sampled_from([0, 2]),
)
def test_the_kernels_are_within_one_code_of_torch(size, steps, colour, denoise, noise):
    frames = video_of(moving(size), noise=noise, colour=colour, steps=steps)
    assert_backends_agree([padded(frame) for frame in frames], denoise=denoise)


@pytest.mark.parametrize(("dtype", "is_bgr"), [(np.uint8, False), (np.uint8, True), (np.uint16, False)])
def test_so_they_are_on_packed_rgb(dtype, is_bgr):
    rng, white = np.random.default_rng(0), np.iinfo(dtype).max
    noisy = [(picture + rng.normal(0, 0.008, picture.shape)).clip(0, 1) for picture in moving((77, 131))]
    assert_backends_agree([RgbFrame.of((each * white).astype(dtype), is_bgr=is_bgr) for each in noisy])


@pytest.mark.parametrize("size", [(161, 121), (17, 15), (1, 1)])
def test_the_layout_of_planes_changes_nothing_and_compiles_nothing(size):
    (frame,) = video_of([scene(size=size) / 6], noise=2)
    backwards = tuple(np.asfortranarray(plane[::-1, ::-1])[::-1, ::-1] for plane in frame.planes)
    plain, compiled_before = enhanced([frame], exposure=1), len(sweep.signatures)
    for other in (padded(frame), replace(frame, planes=backwards)):
        assert largest_difference(enhanced([other], exposure=1), plain) == 0
    assert len(sweep.signatures) == compiled_before


@pytest.mark.parametrize("steps", [(2, 2), (1, 1)])
@pytest.mark.parametrize("height", [401, 790])
def test_threads_leave_no_seam_between_their_bands(height, steps, monkeypatch):
    pictures = [np.roll(scene(size=(70, height)), max(index - 20, 0), axis=0) / 7 for index in range(30)]
    frames = [padded(frame) for frame in video_of(pictures, noise=3, steps=steps)]

    def on(threads):
        monkeypatch.setattr(engine, "threads_beside_codecs", lambda: threads)
        return enhanced(frames)

    assert largest_difference(on(1), on(4)) <= 1


def test_a_result_keeps_its_memory_while_any_view_of_it_is_held():
    frames, feed = video_of([scene() / 7] * 5, noise=4), open_feed()
    row = feed.submit(frames[0])[0].planes[0][5]
    before, addresses = row.copy(), {feed.submit(frame)[0].planes[0].ctypes.data for frame in frames[1:]}
    assert np.array_equal(row, before)
    assert len(addresses) == 1


def test_a_kernel_compiles_where_it_cannot_be_cached_and_says_so(caplog):
    sourceless = eval("lambda x: x + 1")  # Numba has nowhere to cache this, as in a read-only install
    with caplog.at_level("INFO", "streamer"):
        assert compiled()(sourceless)(1) == 2
    assert "compiling" in caplog.text


def test_a_cached_kernel_follows_its_other_sources(tmp_path):
    module, constant = tmp_path / "kernel.py", tmp_path / "constant"
    module.write_text("def kernel():\n    return CONSTANT\n")
    for value in (1, 2):
        constant.write_text(str(value))
        exec(compile(module.read_text(), module, "exec"), names := {"CONSTANT": value, "__name__": __name__})
        assert compiled([constant])(names["kernel"])() == value
