import pytest
import torch
import torch.nn.functional as F

from streamer.models import dadnet
from tests.support.networks import ablated, disturbed, seeded_and_without_gradients  # noqa: F401


def test_dark_channel_spreads_the_least_channel_over_its_window():
    picture = torch.ones(1, 3, 7, 7)
    picture[0, 2, 3, 3] = 0.2
    expected = torch.ones(1, 1, 7, 7)
    expected[..., 2:5, 2:5] = 0.2
    assert torch.equal(dadnet.dark_channel(picture), expected)


def test_dcfb_is_affine_up_to_its_only_activation():
    block = dadnet.DarkChannelFeatures(4)
    a, b = torch.randn(2, 1, 1, 9, 11)

    def before_activation(dark):
        return F.leaky_relu(block(dark), 100)

    halfway = (before_activation(a) + before_activation(b)) / 2
    torch.testing.assert_close(before_activation((a + b) / 2), halfway, atol=1e-4, rtol=0)
    assert block(a).shape == (1, 4, 9, 11)


def test_nln_starts_as_silu_and_its_slope_sharpens_the_gate():
    block, features = dadnet.NonlinearNorm(4), torch.randn(1, 4, 5, 5)
    unchanged = torch.nn.Conv2d(4, 4, 1)
    torch.nn.init.dirac_(unchanged.weight)
    unchanged.bias.zero_()
    torch.testing.assert_close(block(features, unchanged), F.silu(features))
    block.slope.fill_(1e4)
    torch.testing.assert_close(block(features, unchanged), features.relu(), atol=1e-3, rtol=0)


def test_dcb_starts_as_its_first_residual_and_reaches_three_pixels():
    block, features = dadnet.DarkChannelBlock(4), torch.randn(1, 4, 11, 11)
    torch.testing.assert_close(block(features), features + block.position(features), atol=1e-3, rtol=0)

    poked = features.clone()
    poked[..., 5, 5] += 5
    changed = (disturbed(block)(poked) - block(features)).abs().amax(dim=(0, 1, 2)) > 1e-6
    assert changed.nonzero().flatten().tolist() == list(range(2, 9))


def test_iem_is_affine_in_what_the_dark_channel_does_not_see():
    block, picture = disturbed(dadnet.Illumination(4)), torch.rand(1, 3, 8, 8) / 4
    picture[:, 0] += 0.25
    redder = torch.tensor([0.2, 0, 0])[:, None, None]
    first, second, third = (block(picture + steps * redder) for steps in range(3))
    torch.testing.assert_close(third - second, second - first, atol=1e-4, rtol=0)
    assert not torch.allclose(first, second)


def test_lfb_gives_64_channels_at_an_eighth_of_the_size():
    assert dadnet.LowLightFeatures()(torch.rand(2, 3, 32, 48)).shape == (2, 64, 4, 6)


def test_fixed_query_attention_ignores_the_order_and_number_of_tokens():
    block, tokens = disturbed(dadnet.FixedQueryAttention()), torch.randn(1, 10, 64)
    summary = block(tokens)
    assert summary.shape == (1, 12, 64)
    torch.testing.assert_close(block(tokens.flip(1).repeat(1, 2, 1)), summary)
    assert not torch.allclose(block(tokens[:, :5]), summary)


def test_cpb_can_give_twelve_different_numbers_while_its_queries_are_equal():
    block = dadnet.ColourPrediction()
    block.heads.normal_()
    assert len(block(torch.randn(1, 64, 3, 3)).unique()) == 12


@pytest.mark.parametrize(
    ("settings", "offset"),
    [({}, 3), ({"offset_position": 1}, 1), ({"offset_position": 2}, 2), ({"without": ["offset"]}, 0)],
)
def test_ctm_adds_the_chosen_number_to_the_last_nine(settings, offset):
    block = ablated("dadnet", **settings)[1].colour
    block.prediction.forward = lambda features: torch.arange(1.0, 13)[None]
    expected = torch.eye(3) + torch.arange(4.0, 13).reshape(3, 3) + offset
    assert torch.equal(block(torch.rand(1, 3, 8, 8))[0], expected)


def test_each_lit_pixel_is_multiplied_by_the_colour_matrix():
    network, picture = disturbed(dadnet.DADNet(4)), torch.rand(1, 3, 8, 8)
    pixel = network.illumination(picture)[0, :, 2, 5] @ network.colour(picture)[0]
    torch.testing.assert_close(network(picture)[0, :, 2, 5], pixel)


def test_the_folded_dcfb_is_equation_5():
    block, dark = disturbed(dadnet.DarkChannelFeatures(4)), torch.rand(1, 1, 9, 11)
    expected = F.leaky_relu(block.convolutions(F.pad(dark, [8] * 4, mode="replicate")))
    torch.testing.assert_close(block(dark), expected, atol=1e-4, rtol=1e-4)


def test_the_folded_dcb_is_equations_6_and_7():
    def nln(norm, features):
        affine = norm.alpha * features + norm.beta
        return torch.einsum("dc,nchw->ndhw", norm.matrix, affine * torch.sigmoid(norm.slope * affine))

    block, features = disturbed(dadnet.DarkChannelBlock(4)), torch.randn(1, 4, 9, 11)
    expected = features + block.position(features)
    for (norm, first, middle, last), gamma in ((block.spatial, block.gamma1), (block.channels, block.gamma2)):
        expected = last(middle(first(nln(norm, expected)))) * gamma + expected
    torch.testing.assert_close(block(features), expected)


def test_without_one_branch_the_other_works_alone():
    picture = torch.rand(1, 3, 8, 8)
    whole, rest = ablated("dadnet", without=["ctm"])
    assert torch.equal(rest(picture), whole.illumination(picture))
    whole, rest = ablated("dadnet", without=["iem"])
    torch.testing.assert_close(rest(picture)[0, :, 2, 5], picture[0, :, 2, 5] @ whole.colour(picture)[0])
