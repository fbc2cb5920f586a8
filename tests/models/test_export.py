"""`streamer export`, and its files in ONNX Runtime."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from streamer import Enhancer
from streamer.cli import main
from streamer.enhancement.whole_graph import WholeGraph
from streamer.models.storage import load_weights
from streamer.settings import PictureSettings
from tests.support.footage import photograph

HEADLESS = Path(__file__).parent / "stored/0.5/dadnet.safetensors"


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "night model.ONNX"
    assert main(["export", str(path), "--model", "fcanet-lol"]) == 0
    return path


def pictures(size):
    """Dark, dim, well lit, and well lit but grainy. Each has a black bar."""
    rng, photo = np.random.default_rng(0), photograph("coffee", size) ** 0.7 * 255
    lights = [(0.04, 1), (0.2, 2), (1, 0), (1, 8)]
    noisy = [photo * light + rng.normal(0, noise, photo.shape) for light, noise in lights]
    codes = np.stack(noisy).clip(0, 255).astype(np.uint8)
    codes[:, : size[1] // 5] = 0
    return codes


def as_tensor(codes):
    return torch.from_numpy(codes).permute(0, 3, 1, 2) / 255


def through(path, codes):
    return onnxruntime.InferenceSession(path).run(["lit"], {"dark": as_tensor(codes).numpy()})[0]


def enhanced(codes, **settings):
    enhancer = Enhancer(mode="guided", **settings)
    return as_tensor(np.stack([enhancer.stream()(each) for each in codes]))


def test_by_default_it_is_the_bare_network_at_any_size(bare):
    network, card = load_weights("fcanet-lol")
    assert card.architecture.metering and card.architecture.refiner
    for dark in map(pictures, [(37, 101), (2, 3)]):
        np.testing.assert_allclose(through(bare, dark), network(as_tensor(dark)), atol=1e-4)


def test_the_whole_graph_is_within_two_levels_of_a_first_frame(here):
    assert main(["export", "whole.onnx", "--mode", "guided"]) == 0
    for dark in map(pictures, [(320, 192), (37, 101), (2, 3)]):
        np.testing.assert_allclose(through("whole.onnx", dark), enhanced(dark), atol=2 / 255)


@pytest.mark.parametrize("denoise", [0, 0.5])
def test_the_whole_graph_follows_weights_with_no_head_and_denoise(denoise):
    """In torch, as each export takes many seconds."""
    settings, dark = {"model": HEADLESS, "denoise": denoise}, pictures((75, 50))
    lit = WholeGraph(PictureSettings(**settings)).eval()(as_tensor(dark))
    np.testing.assert_allclose(lit, enhanced(dark, **settings), atol=2 / 255)


def test_it_is_one_file_that_says_what_it_is_and_not_where_it_was_made(bare):
    assert list(bare.parent.iterdir()) == [bare]
    labels = onnxruntime.InferenceSession(bare).get_modelmeta().custom_metadata_map
    assert (json.loads(labels["architecture"])["name"], labels["mode"], labels["graph"]) == (
        "fcanet",
        "native",
        "bare",
    )
    assert b"network.py" not in bare.read_bytes()


@pytest.mark.parametrize(("mode", "oracle"), [("bare", "torch"), ("guided", "Enhancer")])
def test_a_file_that_disagrees_is_not_written(mode, oracle, bare, here, monkeypatch, capsys):
    monkeypatch.setattr("streamer.models.export.to_onnx", lambda *_, **how: bare.read_bytes())
    assert main(["export", "out.onnx", "--mode", mode]) == 1
    assert f"differs from {oracle}" in capsys.readouterr().err
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mine.onnx", "add --overwrite"),
        ("mine.onnx --model mine.onnx --overwrite", "is an input"),
        ("out.onnx --model mine.onnx", "not made by `streamer train`"),
        ("out.onnx --denoise 2", "add --mode guided"),
        ("out.onnx --model restorer", "give it as --restorer"),
        ("fcanet", "should end in .onnx"),
    ],
)
def test_a_wrong_request_is_refused(line, words, here, capsys):
    Path("mine.onnx").write_text("mine")
    assert main(["export", *line.split()]) == 2
    assert words in capsys.readouterr().err
    assert [path.read_text() for path in here.iterdir()] == ["mine"]


def test_a_missing_extra_is_named(here, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert main(["export", "out.onnx"]) == 2
    assert "pip install '.[export]'" in capsys.readouterr().err
