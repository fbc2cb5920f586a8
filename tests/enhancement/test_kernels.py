"""The CPU kernels against the torch reference."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamer.enhancement.engine import Engine
from streamer.enhancement.feed import Feed, FusedFeed
from streamer.enhancement.lanes import BlockingLane
from streamer.enhancement.planner import Planner
from streamer.enhancement.runners import Runner
from streamer.media.frame import BT601, BT709, BT2020, Colour
from streamer.models.storage import load_weights
from streamer.settings import PictureSettings
from streamer.system.compiling import compiled
from tests.support.footage import largest_difference, padded, scene, through, video_of

NETWORK, _ = load_weights("dadnet")


def planner(denoise=1):
    return Planner(strength=1, smoothing=1, denoise=denoise, every_frame=False)


@settings(max_examples=40)
@example(size=(1, 1), steps=(2, 2), colour=Colour(), denoise=1, noise=2)
@example(size=(321, 181), steps=(2, 2), colour=Colour(), denoise=1, noise=2)
@example(size=(200, 120), steps=(1, 1), colour=Colour(bits=16), denoise=2, noise=0)
@given(
    size=st.tuples(st.integers(1, 90), st.integers(1, 60)),
    steps=st.sampled_from([(2, 2), (1, 2), (2, 1), (1, 1)]),
    colour=st.builds(
        Colour, st.sampled_from([BT601, BT709, BT2020]), st.booleans(), st.sampled_from([8, 10, 16])
    ),
    denoise=st.sampled_from([0, 1, 2]),
    noise=st.sampled_from([0, 2]),
)
def test_the_kernels_are_within_one_grey_level_of_the_reference(size, steps, colour, denoise, noise):
    pictures = [np.roll(scene(size=size), shift, axis=1) / 7 for shift in (0, 0, 1, 3)]
    for picture in pictures:
        picture[3:5, 3:6] = (1, 0.2, 0.1)
    frames = [padded(frame) for frame in video_of(pictures, noise=noise, colour=colour, steps=steps)]

    fused = through(FusedFeed(NETWORK, planner(denoise), threads=1), frames)
    plain = Feed(NETWORK, planner(denoise), BlockingLane(torch.device("cpu")), Runner(), is_native=False)
    assert largest_difference(fused, through(plain, frames)) <= 1
    assert largest_difference(fused, frames) > 10


@pytest.mark.parametrize("steps", [(2, 2), (1, 1)])
@pytest.mark.parametrize("height", [256, 401, 518])
def test_threads_leave_no_seam_between_their_bands(height, steps):
    pictures = [np.roll(scene(size=(70, height)), max(index - 20, 0), axis=0) / 7 for index in range(40)]
    frames = [padded(frame) for frame in video_of(pictures, noise=3, steps=steps)]
    one, many = (through(FusedFeed(NETWORK, planner(), threads), frames) for threads in (1, 4))
    assert largest_difference(one[:1], many[:1]) == 0
    assert largest_difference(one, many) <= 1


def test_a_result_keeps_its_memory_while_any_view_of_it_is_held():
    frames = video_of([scene() / 7] * 5, noise=4)
    feed = Engine(PictureSettings(device="cpu")).open_feed()
    row = feed.submit(frames[0])[0].planes[0][5]
    before, addresses = row.copy(), {feed.submit(frame)[0].planes[0].ctypes.data for frame in frames[1:]}
    assert np.array_equal(row, before)
    assert len(addresses) == 1


def test_a_kernel_compiles_where_it_cannot_be_cached():
    sourceless = eval("lambda x: x + 1")  # Numba has nowhere to cache this, as in a read-only install
    assert compiled()(sourceless)(1) == 2
