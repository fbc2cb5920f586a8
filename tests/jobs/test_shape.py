"""Size, rate, crop and mirror for files, and one still from a video."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamer import enhance
from tests.support.clips import (
    LIFT,
    Sound,
    corners,
    ffmpeg,
    hear,
    number_of,
    numbers,
    pictures,
    quadrants,
    rgb_of,
    times,
    write_clip,
)

pytestmark = pytest.mark.usefixtures("stand_in", "here")


def result_of(kind, **settings):
    if kind == "picture":
        Image.fromarray(quadrants()).save("in.png")
    else:
        write_clip("in.mp4", [quadrants()] * 2)
    enhance(
        "in.png" if kind == "picture" else "in.mp4", "out.mp4" if kind == "video" else "out.png", **settings
    )
    return rgb_of(pictures("out.mp4")[0]) if kind == "video" else np.asarray(Image.open("out.png"))


@pytest.mark.parametrize("kind", ["video", "picture", "still"])
@pytest.mark.parametrize(
    ("settings", "wanted", "enhanced_width"),
    [
        ({"size": "24p"}, quadrants((32, 24)), 32),
        ({"size": "128x96"}, quadrants((128, 96)), 64),
        ({"mirror": True}, quadrants()[:, ::-1], 64),
        ({"crop": "32x48+32+0"}, quadrants()[:, 32:], 32),
        ({"crop": "64x24+0+24", "size": "32x12", "mirror": True}, quadrants((32, 24))[12:, ::-1], 32),
    ],
)
def test_the_shape_is_as_asked_and_no_more_is_enhanced(kind, settings, wanted, enhanced_width, stand_in):
    widths = set()
    stand_in.on_frame = lambda frame: widths.add(frame.width)
    result = result_of(kind, **settings)
    assert result.shape == wanted.shape and abs(corners(result) - corners(wanted)).max() < 12
    assert widths == {enhanced_width}


@pytest.mark.parametrize("kind", ["video", "picture", "still"])
def test_another_shape_gets_bars_that_stay_black(kind, stand_in):
    stand_in.strength = 1
    result = result_of(kind, size="96x24")
    assert result.shape == (24, 96, 3) and result[:, :24].max() < 8 and result[:, 36:60].mean() > 80


@pytest.mark.parametrize("fps", [10, 24, 29.97, 60])
def test_a_new_rate_has_the_frames_that_ffmpeg_picks(fps, stand_in):
    write_clip("in.mp4", 50, sounds=[Sound()])
    ffmpeg(f"-i in.mp4 -vf fps={'30000/1001' if fps == 29.97 else fps} theirs.mp4")
    enhanced = []
    stand_in.on_frame = enhanced.append
    assert enhance("in.mp4", "out.mp4", fps=fps).frames == round(2 * fps)
    assert numbers("out.mp4")[:-2] == numbers("theirs.mp4")[: round(2 * fps) - 2]  # it may end a little early
    assert len(enhanced) == len(set(numbers("out.mp4")))
    assert times("out.mp4") == pytest.approx(np.arange(round(2 * fps)) / fps, abs=1e-4)
    assert hear("out.mp4")[0] == pytest.approx(0.5, abs=0.005)


def test_a_clip_shorter_than_one_interval_keeps_a_frame():
    assert enhance(write_clip("in.mp4", 3), "out.mp4", fps=1).frames == 1


@pytest.mark.parametrize("start", [0, 0.5, 3.21, 3.99])
def test_a_still_is_the_frame_that_a_cut_opens_with(start):
    write_clip("in.mp4", 100)
    enhance("in.mp4", "out.png", start=start), enhance("in.mp4", "out.mp4", start=start)
    assert number_of(np.asarray(Image.open("out.png"))) == numbers("out.mp4")[0]


def test_a_still_is_upright_enhanced_and_has_a_history(stand_in):
    write_clip("in.mp4", [quadrants()] * 60, prepare=lambda _, stream: stream.set_display_rotation(90))
    stand_in.strength, stand_in.on_frame = 1, (seen := []).append
    enhance("in.mp4", "out.jpg", start=2)
    lifted = corners(np.rot90(quadrants())) + LIFT * 255 / 219
    assert abs(corners(np.asarray(Image.open("out.jpg"))) - lifted).max() < 5 and len(seen) > 25


def test_a_still_of_deep_video_is_deep():
    write_clip("in.mkv", 2, codec="ffv1", pix_fmt="yuv422p10le")
    enhance("in.mkv", "out.png")
    assert Path("out.png").read_bytes()[24] == 16
