import numpy as np
import pytest
import safetensors.torch
import torch

from streamer import UsageError
from streamer.models.card import SHIPPED, Architecture, ModelCard
from streamer.models.graphs import EXPORTED, graph_of
from streamer.models.metering import meter
from streamer.models.network import Network
from streamer.models.onnx_runtime import open_session
from streamer.models.shrinking import shrink_to
from streamer.models.storage import load_model, load_restorer, load_weights, save_weights
from streamer.models.thumbnail import mosaic, thumbnail
from streamer.models.training.recipe import Recipe, load_recipe
from tests.support.footage import photograph, video_of

each_network = pytest.mark.parametrize("name", ["dadnet", "fcanet"])


@pytest.mark.parametrize("name", ["dadnet", "fcanet", "dadnet-lol"])
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (33, 18)])
def test_any_picture_size_works(name, size):
    network, _ = load_weights(name)
    lit = network(torch.rand(2, 3, *size))
    assert lit.shape == (2, 3, *size)
    assert 0 <= lit.min() <= lit.max() <= 1


@each_network
def test_an_untrained_network_changes_next_to_nothing(name):
    torch.manual_seed(0)
    picture = torch.rand(1, 3, 16, 16)
    lit = Network(Architecture(name=name, width=4, refiner=4)).eval()(picture)
    torch.testing.assert_close(lit, picture, atol=0.05, rtol=0)


@pytest.mark.parametrize("name", ["dadnet", "fcanet", "dadnet-lol", "fcanet-lol", "restorer"])
def test_shipped_weights_come_from_the_shipped_recipe(name):
    _, card = load_model(name)
    trained, shipped = Recipe.parse(card.training["recipe"]), load_recipe(name)
    assert (shipped.departures_from(trained), shipped.steps) == ([], trained.steps)
    if name != "restorer":  # which has no use for the keys whose defaults follow the advice
        assert shipped == trained


@pytest.mark.parametrize("name", EXPORTED)
def test_shipped_graphs_come_from_the_shipped_weights(name):
    graph, session = graph_of(load_model(name)[0]), open_session((SHIPPED / f"{name}.onnx").read_bytes())
    frames = video_of([photograph() / 7] * 2, noise=1)
    inputs = [*map(mosaic, frames), np.float32(0)] if name == "restorer" else [thumbnail(frames[0])]
    feeds = {each.name: np.array([value]) for each, value in zip(session.get_inputs(), inputs, strict=True)}
    expected = graph(*map(torch.from_numpy, feeds.values()))
    assert expected.abs().max() > 1
    np.testing.assert_allclose(session.run(None, feeds)[0], expected, atol=1e-3)


def test_the_wrong_kind_of_file_is_named(tmp_path):
    (tmp_path / "checkpoint.pt").touch()
    for load, name, complaint in [
        (load_weights, "restorer", "give it as --restorer"),
        (load_restorer, "dadnet", "give it as --model"),
        (load_weights, tmp_path / "checkpoint.pt", "best.safetensors"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            load(name)


@pytest.mark.parametrize("size", [(44, 80), (5, 24), (401, 13)])
def test_shrinking_is_torchs_area_averaging(size):
    pictures = torch.rand(2, 3, *size)
    torch.testing.assert_close(shrink_to(pictures, (24, 24)), torch.nn.AdaptiveAvgPool2d(24)(pictures))


def test_metering_lifts_the_dark_leaves_the_lit_and_hardly_sees_a_lamp():
    lit = torch.linspace(0.2, 0.8, 64).expand(1, 3, 64, 64)
    dark, with_lamp = lit / 10, lit / 10
    with_lamp[..., :12, :12] = 1
    assert torch.equal(meter(lit, 1), lit)
    assert meter(dark, 1).mean() > 5 * dark.mean()
    torch.testing.assert_close(
        meter(with_lamp, 1)[..., 20:, :], meter(dark, 1)[..., 20:, :], atol=0.02, rtol=0
    )


@pytest.fixture
def saved(tmp_path):
    network = Network(Architecture(name="fcanet", width=2, metering=0.5)).eval()
    card = ModelCard(architecture=network.architecture, mode="native", training={"step": 7})
    save_weights(tmp_path / "mine.safetensors", network, card)
    return tmp_path / "mine.safetensors", network, card


def test_weights_come_back_as_they_were_saved(saved):
    path, network, card = saved
    loaded, loaded_card = load_weights(path)
    picture = torch.rand(1, 3, 8, 8) / 9
    assert loaded_card == card
    torch.testing.assert_close(loaded(picture), network(picture))


def test_damaged_foreign_and_newer_weights_are_refused(saved):
    path, network, card = saved
    whole = path.read_bytes()
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    for content, complaint in [
        (whole[:-100], "damaged"),
        (b"", "damaged"),
        (safetensors.torch.save(tensors), "not made by"),
        (safetensors.torch.save(tensors, {"streamer_format": "2", "card": card.model_dump_json()}), "newer"),
    ]:
        path.write_bytes(content)
        with pytest.raises(UsageError, match=complaint):
            load_weights(path)


def test_a_pickle_is_never_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Toucher(), tmp_path / "weights.pth")
    with pytest.raises(UsageError, match="not made by"):
        load_weights(tmp_path / "weights.pth")
    assert not (tmp_path / "ran").exists()


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(UsageError, match=r"'dadnot'.*dadnet, .*fcanet"):
        load_weights("dadnot")
