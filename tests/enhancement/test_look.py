"""What one frame should look like."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from streamer.media.frame import Colour, to_rgb
from tests.support.footage import dimmed, enhanced, frame_of, lumas, photograph, scene, video_of

each_network = pytest.mark.parametrize("model", ["dadnet", "fcanet"])
each_mode = pytest.mark.parametrize("mode", ["guided", "native"])


def lit_luma(rgb, noise=0.0, **settings):
    return lumas(enhanced([frame_of(rgb, noise=noise)], **settings))[0]


def lit_rgb(rgb, noise=1.0, **settings):
    return to_rgb(enhanced([frame_of(rgb, noise=noise, steps=(1, 1))], **settings)[0], np.uint8).astype(float)


@each_network
@each_mode
@pytest.mark.parametrize("letterbox", [0, 24])
def test_a_well_lit_frame_passes_untouched(model, mode, letterbox):
    frame = frame_of(np.pad(photograph(), ((letterbox, letterbox), (0, 0), (0, 0))))
    assert enhanced([frame], model=model, mode=mode)[0] is frame


@each_network
@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea"])
@pytest.mark.parametrize("light", [0.1, 0.015])
def test_a_dark_photograph_comes_out_well_exposed(model, name, light):
    lit, original = (
        lit_luma(dimmed(photograph(name), light), noise=1, model=model),
        lumas([frame_of(photograph(name))]),
    )
    assert 90 < lit.mean() < 150
    assert 0.75 < lit.std() / original.std() < 1.5
    assert (lit > 250).mean() < 0.01


@each_network
@each_mode
def test_bars_stay_black_and_hardly_change_the_exposure(model, mode):
    dark = photograph() / 8
    lit = lit_luma(np.pad(dark, ((32, 32), (0, 0), (0, 0))), model=model, mode=mode)
    assert lit[:24].max() == lit[-24:].max() == 0
    assert lit[32:-32].mean() == pytest.approx(lit_luma(dark, model=model, mode=mode).mean(), rel=0.15)


@each_network
def test_a_dark_page_of_text_stays_dark(model):
    page = Image.new("RGB", (480, 270), (28, 30, 38))
    for line in range(14):
        ImageDraw.Draw(page).text((20 + 16 * (line % 3), 10 + 18 * line), "for frame in frames:", "#c8d0e0")
    frame = frame_of(np.asarray(page) / 255)
    assert np.abs(lumas(enhanced([frame], model=model)) - lumas([frame])).mean() < 2


@each_network
def test_a_night_sky_stays_dim(model):
    sky = photograph("hubble_deep_field", (480, 270)) / 2
    assert np.median(lit_luma(sky, noise=1, model=model)) < 70


@each_network
@each_mode
def test_a_lamp_keeps_its_detail(model, mode):
    picture = photograph() / 10
    picture[20:44, 20:40], picture[20:44, 40:60] = 0.6, 0.88
    lit = lit_luma(picture, model=model, mode=mode)
    assert lit[26:38, 26:34].mean() + 5 < lit[26:38, 46:54].mean() < 254


@each_network
@each_mode
def test_grey_stays_grey(model, mode):
    (result,) = enhanced([frame_of(photograph()[..., [1, 1, 1]] / 9)], model=model, mode=mode)
    assert lumas([result]).mean() > 70
    assert (np.stack(result.planes[1:]) == 128).all()


@each_network
@pytest.mark.parametrize("black", [(6, 3, 7), (16, 16, 16)])
def test_a_raised_black_is_not_lifted_into_a_haze(model, black):
    picture = photograph(size=(400, 300)) / 6
    picture[:, :60] = 0
    shadow = lit_rgb(picture + np.array(black) / 255, model=model)[:, :50].mean(axis=(0, 1))
    assert shadow[1] < 50
    assert np.ptp(shadow) < 14


@each_network
def test_a_lamps_cast_is_lessened_unless_white_balance_is_off(model):
    def warmth(rgb):
        return np.log(rgb[..., 0].mean() / rgb[..., 2].mean())

    tungsten = photograph() * (1.1, 1, 0.75) / 6
    balanced, left = (warmth(lit_rgb(tungsten, model=model, white_balance=each)) for each in ("auto", "off"))
    assert abs(balanced - warmth(photograph())) < 0.6 * (left - warmth(photograph()))


@each_network
def test_a_dark_figure_before_a_window_is_lifted(model):
    picture = 0.7 + photograph("chelsea") / 4
    picture[20:, 50:210] = photograph()[20:, 50:210] / 5
    figure = np.s_[40:, 70:190]
    assert lit_luma(picture, noise=1, model=model)[figure].mean() > 1.7 * 255 * picture[figure].mean()


@each_network
def test_a_face_in_a_black_room_is_lifted_but_not_washed_out(model):
    rows, columns = np.ogrid[:192, :256]
    spotlight = np.exp(-((np.hypot(rows - 60, columns - 112) / 55) ** 4))[..., None]
    face = lit_luma(photograph() * (0.015 + 0.3 * spotlight), noise=1, model=model)[48:76, 98:126]
    assert 110 < face.mean() < 205


@each_network
def test_blocks_in_the_black_behind_a_face_stay_faint(model):
    rows, columns = np.ogrid[:192, :256]
    spotlight = np.exp(-((np.hypot(rows - 60, columns - 112) / 55) ** 4))[..., None]
    blocks = np.random.default_rng(0).random((24, 32, 1)).repeat(8, 0).repeat(8, 1) < 0.2
    lit = lit_luma(0.3 * photograph() * spotlight + blocks / 219, model=model)
    assert lit[48:76, 98:126].mean() > 110
    assert lit[150:].max() < 10


@each_network
def test_a_vivid_sky_keeps_its_hue(model):
    picture = photograph() / 8
    picture[:60] = (0.04, 0.25, 0.8)
    red, green, blue = lit_rgb(picture, model=model, white_balance="off")[8:48].mean(axis=(0, 1))
    assert (green - red) / (blue - red) == pytest.approx(0.21 / 0.76, abs=0.03)
    assert blue - red > 100


@each_network
def test_weights_made_for_thumbnails_expose_alike_in_native_mode(model):
    frames = video_of([photograph() / 9], noise=2)
    guided, native = (lumas(enhanced(frames, model=model, mode=mode)) for mode in ("guided", "native"))
    assert abs(guided.mean() - native.mean()) < 3
    assert not np.array_equal(guided, native)


def test_lines_one_pixel_wide_survive():
    picture = np.full((270, 480, 3), 0.08)
    picture[:100, 5::12] = 0.04
    cleaned, noisy = (lit_luma(picture, noise=1, denoise=amount, exposure=1) for amount in (1, 0))
    depth, full_depth = (lit[:96, 6::12].mean() - lit[:96, 5::12].mean() for lit in (cleaned, noisy))
    assert depth > 0.85 * full_depth > 12


def test_a_deep_gradient_is_lifted_without_bands():
    picture = photograph(size=(320, 240)) / 12
    picture[:60] = np.linspace(0.02, 0.06, 320)[:, None]
    lit = lumas(enhanced([frame_of(picture, colour=Colour(bits=10))]))[0, 24]
    assert np.ptp(lit) > 40
    assert np.abs(np.diff(lit)).max() < 2


def test_a_single_picture_is_denoised_as_much_as_is_asked():
    def grain(picture, denoise):
        return np.diff(lit_luma(picture / 8, noise=2, denoise=denoise), 2).std()

    assert grain(scene(size=(320, 240)), 1) < grain(scene(size=(320, 240)), 0) / 3
    assert grain(photograph(), 2) < grain(photograph(), 1) < grain(photograph(), 0.5)
    assert grain(photograph(), 1e-20) == pytest.approx(grain(photograph(), 0), rel=0.01)


@each_network
def test_a_refiner_leaves_less_grain_than_the_restorer_alone(model):
    def grain(mode):
        lit = lit_luma(scene(size=(320, 240)) / 12, noise=2, model=f"{model}-lol", mode=mode)
        return np.abs(np.diff(lit, 2)).mean() / lit.mean()

    assert grain("native") < grain("guided") / 2


def test_a_well_lit_but_grainy_video_is_cleaned_and_keeps_its_exposure():
    clean, grainy = (video_of([photograph()] * 12, noise=noise) for noise in (0, 6))
    errors = (lumas(enhanced(grainy)) - lumas(clean))[-1]
    assert errors.std() < 3
    assert abs(errors.mean()) < 1
