"""--crop, --size, --mirror and --fps."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from streamer import UsageError
from streamer.media.formats import Orientation, VideoFormat
from streamer.media.frame import Colour, Frame
from streamer.settings import ShapeSettings
from streamer.sources.shaper import Shaper


def shaper(turn=(), **settings):
    video = VideoFormat(64, 48, Colour(), Fraction(30), Fraction(1, 30), orientation=Orientation(*turn))
    return Shaper(ShapeSettings.parse(settings), video)


@pytest.mark.parametrize("turn", list(product([False, True], repeat=3)))
def test_crop_and_mirror_speak_of_the_displayed_picture(turn):
    plane = np.random.default_rng(0).integers(0, 255, (48, 64), np.uint8)
    shaped = shaper(turn=turn, crop="21x15+3+7", mirror=True).shape(Frame((plane,) * 3, Colour()))
    displayed = Orientation(*turn).apply
    assert np.array_equal(displayed(shaped.planes[0]), displayed(plane)[7:22, 3:24][:, ::-1])


@pytest.mark.parametrize(("bits", "level"), [(8, 17), (10, 65), (16, 4099)])
def test_shrinking_keeps_levels_and_layout(bits, level):
    luma = np.full((48, 64), level, np.uint8 if bits == 8 else np.uint16)
    shaped = shaper(size="24p").shape(Frame((luma, luma[::2, :32], luma[::2, :32]), Colour(bits=bits)))
    assert [plane.shape for plane in shaped.planes] == [(24, 32), (12, 16), (12, 16)]
    assert {int(value) for plane in shaped.planes for value in plane.flat} == {level}


def test_a_crop_outside_the_picture_is_refused():
    with pytest.raises(UsageError, match="outside the picture, which is 48x64"):
        shaper(turn=(True,), crop="50x20+0+0")


@pytest.mark.parametrize(("fps", "kept"), [(10, 100), (24, 240), (30, 300), (60, 300)])
def test_a_jittery_live_feed_is_thinned_to_the_rate(fps, kept):
    jitter = np.random.default_rng(0).integers(-3, 4, 300)
    thinning = shaper(fps=fps)
    times = [Fraction(index, 30) + Fraction(int(late), 1000) for index, late in enumerate(jitter)]
    assert sum(map(thinning.is_due, times)) == pytest.approx(kept, abs=1)
