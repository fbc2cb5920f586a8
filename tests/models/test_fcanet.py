import colorsys

import pytest
import torch

from streamer.models import fcanet
from streamer.models.wavelet import iswt, swt
from tests.support.networks import ablated, disturbed, seeded_and_without_gradients  # noqa: F401


@pytest.mark.parametrize("size", [(1, 1), (2, 7), (9, 12)])
def test_the_wavelet_transform_inverts_exactly(size):
    picture = torch.rand(2, 3, *size, dtype=torch.float64)
    low, high = swt(picture)
    assert (low.shape, high.shape) == ((2, 3, *size), (2, 9, *size))
    torch.testing.assert_close(iswt(low, high), picture, atol=1e-14, rtol=0)


def test_the_wavelet_transform_is_stationary():
    picture = torch.rand(1, 3, 8, 8)
    for whole, shifted in zip(swt(picture), swt(picture[..., 1:, 1:]), strict=True):
        assert torch.equal(whole[..., 1:, 1:], shifted)


def test_a_horizontal_edge_is_in_the_horizontal_band_alone():
    picture = torch.zeros(1, 1, 4, 4)
    picture[..., :2, :] = 1
    assert swt(picture)[1].abs().amax(dim=(0, 2, 3)).tolist() == [0.5, 0, 0]


def test_saturation_is_that_of_hsv():
    colour = (0.8, 0.5, 0.2)
    found = fcanet.saturation(torch.tensor(colour)[None, :, None, None])
    assert found.item() == pytest.approx(colorsys.rgb_to_hsv(*colour)[1], abs=1e-3)


def test_cp_weighs_features_by_saturation_and_adds_nothing():
    block = disturbed(fcanet.ColourPreserving())
    features, colour = torch.rand(2, 1, 3, 6, 6)
    features[..., 2, 2] = 0
    assert not block(features, colour)[..., 2, 2].any()
    assert not torch.allclose(block(features, colour), block(features, colour / 2))


def test_ul_sees_the_whole_picture_and_is_bounded_by_its_tanh():
    block, features = disturbed(fcanet.Lightening(4, start=0)), torch.rand(1, 3, 8, 256) / 10
    with_lamp = features.clone()
    with_lamp[..., :2] = 1
    assert not torch.allclose(block(with_lamp)[..., -8:], block(features)[..., -8:])
    bound = block.to_rgb.weight.abs().sum(dim=1) + block.to_rgb.bias.abs()[:, None, None]
    assert (block(1e4 * features).abs() <= bound + 1e-5).all()


def test_ms_gives_each_band_one_gain():
    high = torch.rand(1, 9, 8, 8) + 0.1
    gains = disturbed(fcanet.MultiscaleSharpening())(high) / high
    torch.testing.assert_close(gains, gains[..., :1, :1].expand_as(gains))
    assert len(gains[..., 0, 0].unique()) == 9


def test_fca_weighs_high_bands_by_the_low_peak_and_the_low_band_by_their_mean():
    block = disturbed(fcanet.FrequencyCrossAttention())
    low, high = torch.rand(1, 3, 4, 4) + 0.1, torch.rand(1, 9, 4, 4) + 0.1
    new_low, new_high = block(low, high)
    horizontal, vertical, diagonal = (new_high / high).chunk(3, dim=1)
    torch.testing.assert_close(horizontal, vertical)
    torch.testing.assert_close(horizontal, diagonal)
    torch.testing.assert_close(block(fcanet.global_max(low), high)[1], new_high)
    torch.testing.assert_close(block(low, high.mean(dim=(2, 3), keepdim=True))[0], new_low)
    assert not torch.allclose(block(2 * low, high)[1], new_high)
    assert not torch.allclose(block(low, 2 * high)[0], new_low)


def test_refinement_is_a_weighting_of_the_wavelet_result():
    network = disturbed(fcanet.FCANet(4))
    enhanced, picture, colour = torch.rand(3, 1, 3, 8, 8)
    none, once, twice = (network.refine(scale * enhanced, picture, colour) for scale in range(3))
    torch.testing.assert_close(none, network.to_rgb.bias[None, :, None, None].expand_as(none))
    torch.testing.assert_close(twice - once, once - none)
    assert not torch.allclose(network.refine(enhanced, picture / 2, colour), once)


def test_the_papers_width_has_its_parameter_count():
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in fcanet.FCANet(64).parameters())
    assert count == pytest.approx(9.51e6, abs=0.01e6)


@pytest.mark.parametrize(
    ("part", "weighing_layers"),
    [
        ("cp", ["low_colour.weigh", "picture_colour.weigh"]),
        ("ms", ["sharpening.merge"]),
        ("fca", ["cross_attention.from_low", "cross_attention.from_high"]),
    ],
)
def test_leaving_a_block_out_is_as_if_it_weighed_everything_by_one(part, weighing_layers):
    (whole, rest), picture = ablated("fcanet", without=[part]), torch.rand(1, 3, 8, 8)
    assert not torch.allclose(rest(picture), whole(picture))
    for layer in map(whole.get_submodule, weighing_layers):
        layer.weight.zero_()
        layer.bias.fill_(1)
    torch.testing.assert_close(rest(picture), whole(picture))
