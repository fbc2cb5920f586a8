"""What one frame should look like."""

from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from streamer.enhancement import grid
from streamer.enhancement.guards import restrain
from streamer.enhancement.noise import measure_noise
from streamer.enhancement.scene import Bars, find_bars
from streamer.enhancement.veil import unveil
from streamer.media.frame import Colour, from_rgb, to_rgb
from streamer.models.storage import load_weights
from tests.support.footage import enhanced, frame_of, lumas, scene, video_of

each_network = pytest.mark.parametrize("model", ["dadnet", "fcanet"])
each_mode = pytest.mark.parametrize("mode", ["guided", "native"])


def lit_luma(rgb, noise=0.0, **settings):
    return lumas(enhanced([frame_of(rgb, noise=noise)], **settings))[0]


def test_a_fitted_grid_reproduces_a_curve_that_varies_across_the_picture():
    dark = torch.tensor(scene(size=(72, 48)) @ Colour().from_rgb.T / 6).permute(2, 0, 1).float()
    lit = dark * torch.linspace(3, 6, 72)
    fitted = grid.fit(dark, lit)
    assert (dark[0] + grid.read(fitted[0], dark[0]) - lit[0]).abs().mean() < 0.015
    assert (dark[1:] * (1 + grid.read(fitted[1], dark[0])) - lit[1:]).abs().mean() < 0.004


@pytest.mark.parametrize("dither", [0, 1])
def test_guards_make_any_grid_a_rising_curve_from_black_to_white(dither):
    torch.manual_seed(0)
    knots = torch.tensor(grid.KNOTS)[:, None, None]
    curves = (
        knots
        + restrain(torch.randn(2, len(knots), 6, 6), torch.rand(3, 50, 50) ** 4, dither, spotlight=0.5)[0]
    )
    assert (curves.diff(dim=0) > 0.005).all()
    assert (curves >= knots - 1e-6).all()
    torch.testing.assert_close(curves[[0, -1]], knots[[0, -1]].expand(2, 6, 6))


@each_mode
@pytest.mark.parametrize("letterbox", [0, 24])
def test_a_well_lit_frame_passes_untouched(mode, letterbox):
    frame = frame_of(np.pad(scene(), ((letterbox, letterbox), (0, 0), (0, 0))))
    assert enhanced([frame], mode=mode)[0] is frame


@each_network
@each_mode
def test_bars_stay_black_and_do_not_change_the_exposure(model, mode):
    lit = lit_luma(np.pad(scene() / 8, ((24, 24), (0, 0), (0, 0))), model=model, mode=mode)
    assert lit[:20].max() == lit[-20:].max() == 0
    assert lit[24:-24].mean() == pytest.approx(lit_luma(scene() / 8, model=model, mode=mode).mean(), rel=0.1)


@each_network
@each_mode
def test_a_lamp_keeps_its_detail(model, mode):
    picture = scene() / 10
    picture[20:44, 20:40], picture[20:44, 40:60] = 0.6, 0.88
    lit = lit_luma(picture, model=model, mode=mode)
    assert lit[26:38, 26:34].mean() + 8 < lit[26:38, 46:54].mean() < 252


@each_network
@each_mode
def test_grey_stays_grey(model, mode):
    (result,) = enhanced([frame_of(scene()[..., [1, 1, 1]] / 9)], model=model, mode=mode)
    assert lumas([result]).mean() > 70
    assert (np.stack(result.planes[1:]) == 128).all()


@each_network
def test_a_crushed_sky_stays_dark_and_its_cast_does_not_grow(model):
    picture = scene() / 8
    picture[:60] = np.array([3, 1, 4]) / 255
    (result,) = enhanced([frame_of(picture)], model=model)
    assert lumas([result])[0, :50].max() < 16
    assert np.abs(np.stack(result.planes[1:])[:, :25] - 128.0).max() <= 2


@each_network
@each_mode
def test_a_sensors_purple_black_is_not_lifted_into_a_haze(model, mode):
    picture = scene(size=(400, 240)) / 10
    picture[:, :120] = 0
    veiled = frame_of(picture + np.array([6, 3, 7]) / 255, noise=1, steps=(1, 1))
    (result,) = enhanced([veiled], model=model, mode=mode)
    red, green, blue = to_rgb(result, np.uint8)[:, :100].mean(axis=(0, 1))
    assert green < 55
    assert max(red, blue) - green < 16


@each_network
def test_a_deep_purple_black_is_held_down_without_noise_too(model):
    picture = scene(size=(400, 240)) / 2
    picture[:, :160] = 0
    (result,) = enhanced([frame_of(picture + np.array([15, 3, 15]) / 255, steps=(1, 1))], model=model)
    assert to_rgb(result, np.uint8)[:, :100].mean(axis=(0, 1)).max() < 46


@each_network
def test_black_recorded_at_16_is_not_lifted_into_a_haze(model):
    picture = scene(size=(400, 240)) / 4
    picture[:, :80] = 0
    lit = lit_luma(picture + 16 / 255, noise=1, model=model)
    assert lit[:, :60].mean() < 0.3 * lit[:, 100:].mean()


@each_network
def test_a_dim_wall_is_not_taken_for_a_raised_black(model):
    picture = np.full((240, 400, 3), 18 / 255)
    picture[80:, 160:240] = 40 / 255
    assert lit_luma(picture, noise=1, model=model)[:, :100].mean() > 70


@pytest.mark.parametrize("colour", [(42, 7, 8), (26, 17, 10), (4, 18, 34)])
def test_a_coloured_wall_is_not_taken_for_a_raised_black(colour):
    picture = torch.full((1, 3, 48, 72), 0.3)
    picture[..., :24] = torch.tensor(colour)[:, None, None] / 255
    assert torch.equal(unveil(picture, dither=torch.ones(1)), picture)


@each_network
def test_a_purple_thing_among_neutral_shadows_keeps_its_colour(model):
    picture = scene() / 10
    picture[:, :40], picture[:, 110:] = 2 / 255, np.array([12, 6, 14]) / 255
    (result,) = enhanced([frame_of(picture, noise=2, steps=(1, 1))], model=model)
    red, green, blue = to_rgb(result, np.uint8)[:, 120:].mean(axis=(0, 1))
    assert min(red, blue) - green > 20


@each_network
def test_a_dark_figure_before_a_window_is_lifted(model):
    picture = 0.8 + scene() / 5
    picture[14:, 45:115] = scene(1)[14:, 45:115] / 5
    assert picture.mean() > 0.5
    assert lit_luma(picture, model=model)[30:, 60:100].mean() > 1.7 * 255 * picture[30:, 60:100].mean()


@each_network
def test_a_face_in_a_black_room_is_lifted_but_not_washed_out(model):
    picture = np.full((96, 160, 3), 0.01)
    picture[20:76, 60:100] = np.linspace(0.12, 0.36, 40)[:, None] * (1.2, 0.95, 0.8)
    face = lit_luma(picture, noise=1, model=model)[26:70, 62:98].mean(axis=0)
    assert 100 < face.mean() < 160
    assert face[-1] - face[0] > 50


@each_network
def test_a_barely_lit_subject_among_black_things_is_lifted_in_full(model):
    picture = np.full((96, 160, 3), 0.002)
    picture[20:76, 50:110] = scene()[20:76, 50:110] / 14
    assert lit_luma(picture, noise=1, model=model)[26:70, 56:104].mean() > 90


@each_network
def test_a_vivid_sky_keeps_its_hue(model):
    picture = scene() / 8
    picture[:40] = (0.04, 0.25, 0.8)
    (result,) = enhanced([frame_of(picture, steps=(1, 1))], model=model)
    red, green, blue = to_rgb(result)[8:32].mean(axis=(0, 1))
    assert (green - red) / (blue - red) == pytest.approx(0.21 / 0.76, abs=0.02)
    assert blue - red > 150


@each_network
def test_a_detailed_frame_is_as_bright_as_the_network_makes_its_thumbnail(model):
    stripes = np.resize(np.repeat([1.35, 0.65], 4), 576)[:, None]
    dark = scene(size=(576, 384)) * stripes / 9
    thumbnail = torch.tensor(dark.reshape(1, 48, 8, 72, 8, 3).mean(axis=(2, 4))).permute(0, 3, 1, 2).float()
    chosen = load_weights(model)[0](thumbnail).mean(dim=(0, 2, 3)).tolist() @ Colour().from_rgb[0]
    assert lit_luma(dark, noise=1, model=model).mean() == pytest.approx(255 * chosen, rel=0.015)


@each_network
def test_weights_made_for_thumbnails_expose_alike_in_native_mode(model):
    frames = video_of([scene(size=(480, 288)) / 9], noise=2)
    guided, native = (lumas(enhanced(frames, model=model, mode=mode)) for mode in ("guided", "native"))
    assert abs(guided.mean() - native.mean()) < 2
    assert not np.array_equal(guided, native)


@pytest.mark.parametrize(("quality", "is_crushed"), [(92, False), (30, True)])
def test_a_good_dark_jpeg_is_told_from_a_crushed_one(quality, is_crushed):
    coarse = Image.fromarray(np.random.default_rng(0).normal(0, 3, (72, 120)).astype(np.float32))
    textured = scene(size=(480, 288)) * 20 + np.asarray(coarse.resize((480, 288)))[..., None]
    Image.fromarray(textured.clip(0).round().astype(np.uint8)).save(
        file := BytesIO(), "JPEG", quality=quality
    )
    assert (measure_noise(from_rgb(np.asarray(Image.open(file))), Bars()).dither < 0.5) == is_crushed


def test_points_of_light_on_black_are_not_taken_for_grain():
    rng = np.random.default_rng(0)
    lights = np.kron(rng.random((60, 80, 1)) < 0.1, np.full((4, 4, 3), 0.3))
    assert measure_noise(frame_of(lights + 2 / 255, noise=1), Bars()).dither == 0
    assert measure_noise(frame_of(np.full_like(lights, 6 / 255), noise=8), Bars()).dither == 1


def test_darkness_around_a_subject_is_not_taken_for_bars():
    rows, columns = np.ogrid[-1:1:48j, -1:1:72j]
    assert find_bars(0.3 * (np.hypot(rows, columns) < 0.5)) == Bars(0, 0)
    assert find_bars(np.pad(np.full((36, 54), 0.3), ((6, 6), (9, 9)))) == Bars(1 / 8, 1 / 8)


def test_lines_one_pixel_wide_survive():
    picture = np.full((270, 480, 3), 0.08)
    picture[:, 5::12] = 0.04
    cleaned, noisy = (lit_luma(picture, noise=1, denoise=amount) for amount in (1, 0))
    depth, full_depth = (lit[:, 6::12].mean() - lit[:, 5::12].mean() for lit in (cleaned, noisy))
    assert depth > 0.85 * full_depth > 25


def test_a_deep_gradient_is_lifted_without_bands():
    ramp = np.tile(np.linspace(0.02, 0.06, 320)[:, None], (96, 1, 3))
    lit = lumas(enhanced([frame_of(ramp, colour=Colour(bits=10))]))[0, 48]
    assert np.ptp(lit) > 40
    assert np.abs(np.diff(lit)).max() < 2


@pytest.mark.parametrize("noise", [1, 4])
def test_noise_is_measured_past_detail_and_bars(noise):
    frame = frame_of(scene(size=(320, 240)) / 4, noise=noise)
    frame.planes[0][:80] = 16
    assert measure_noise(frame, Bars()).deviations == pytest.approx([noise / 255] * 3, rel=0.25)


def test_a_single_picture_is_denoised_unless_that_is_turned_off():
    def grain(denoise):
        return np.diff(lit_luma(scene(size=(320, 240)) / 8, noise=2, denoise=denoise), 2).std()

    assert grain(2) < grain(1) < grain(0) / 3
