"""`streamer export`, and its files in ONNX Runtime."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from streamer.cli import main
from streamer.models.storage import load_weights
from tests.support.footage import scene


@pytest.fixture(scope="module", params=["dadnet", "fcanet"])
def exported(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "night model.ONNX"
    assert main(["export", str(path), "--model", request.param]) == 0
    return request.param, path


@pytest.mark.parametrize("size", [(96, 54), (37, 101), (2, 3), (203, 150)])
def test_it_does_what_torch_does_at_any_size(exported, size):
    name, path = exported
    network, card = load_weights(name)
    assert card.architecture.metering > 0
    dark = (
        np.stack([scene(size=size) * light for light in (0.02, 0.15, 1)]).transpose(0, 3, 1, 2).astype("f4")
    )
    (lit,) = onnxruntime.InferenceSession(path).run(["lit"], {"dark": dark})
    np.testing.assert_allclose(lit, network(torch.from_numpy(dark)), atol=1e-4)


def test_it_is_one_file_that_says_what_it_is_and_not_where_it_was_made(exported):
    name, path = exported
    assert list(path.parent.iterdir()) == [path]
    labels = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert (json.loads(labels["architecture"])["name"], labels["mode"]) == (name, "guided")
    assert b"network.py" not in path.read_bytes()


def test_a_file_that_disagrees_with_torch_is_not_written(exported, here, monkeypatch, capsys):
    name, path = exported
    monkeypatch.setattr("streamer.models.export.to_onnx", lambda network, card: path.read_bytes())
    assert main(["export", "out.onnx", "--model", "fcanet" if name == "dadnet" else "dadnet"]) == 1
    assert "differs from torch" in capsys.readouterr().err
    assert not list(here.iterdir())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mine.onnx", "add --overwrite"),
        ("mine.onnx --model mine.onnx --overwrite", "is an input"),
        ("out.onnx --model mine.onnx", "not made by `streamer train`"),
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
