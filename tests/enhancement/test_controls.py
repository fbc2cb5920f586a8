"""A viewer's controls, by day and by night."""

import numpy as np
import pytest

from tests.support.footage import enhanced, frame_of, lumas, photograph

each_light = pytest.mark.parametrize("light", [1, 0.2])
each_mode = pytest.mark.parametrize("mode", ["guided", "native"])


def result(light, cast=(1, 1, 1), **settings):
    """Mean luma, and the planes of chroma around 0."""
    (frame,) = enhanced([frame_of(photograph("astronaut", (128, 96)) * light * cast)], **settings)
    return lumas([frame]).mean(), np.stack(frame.planes[1:]) - 128.0


@each_light
def test_a_stop_of_exposure_is_about_a_stop(light):
    darker, usual, brighter = (result(light, exposure=stops)[0] for stops in (-1, 0, 1))
    assert 0.7 < darker / usual < 0.85
    assert 1.15 < brighter / usual < 1.4


@each_light
@each_mode
def test_saturation_runs_from_grey_to_twice_as_vivid(light, mode):
    grey, usual, vivid = (abs(result(light, saturation=each, mode=mode)[1]).mean() for each in (0, 1, 2))
    assert grey == 0
    assert 1.4 < vivid / usual < 2.1


@each_light
def test_warmth_moves_between_blue_and_orange_at_the_same_brightness(light):
    cool, usual, warm = (result(light, warmth=each) for each in (-1, 0, 1))
    for bluer, redder in ((cool, usual), (usual, warm)):
        cb, cr = (redder[1] - bluer[1]).mean(axis=(1, 2))
        assert cb < -3 and cr > 2
        assert abs(redder[0] - bluer[0]) < 1


def test_a_lamps_cast_stays_if_white_balance_is_off():
    auto, off = (result(0.2, (1.15, 1, 0.75), white_balance=each)[1][0].mean() for each in ("auto", "off"))
    assert off < auto - 3


def test_the_controls_work_with_no_strength():
    assert result(0.2, strength=0, exposure=1)[0] > 1.4 * result(0.2, strength=0)[0]
    assert not result(0.2, strength=0.5, saturation=0)[1].any()
