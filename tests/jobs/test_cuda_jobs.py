"""Whole jobs and training on an NVIDIA GPU."""

import numpy as np
import pytest
import torch

pytest.importorskip("av")
pytest.importorskip("kornia")

import streamer
from streamer.models.storage import load_weights
from streamer.models.training.loop import train
from streamer.models.training.recipe import Recipe
from streamer.sources.demuxing import open_container
from streamer.sources.video import VideoFile
from tests.support.clips import numbered, pictures, rgb_of, write_clip
from tests.support.training_pairs import CPU, MIXED, write_pairs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no NVIDIA GPU")
CUDA = torch.device("cuda")


@pytest.fixture
def clip(tmp_path):
    write_clip(tmp_path / "in.mp4", [rgb // 6 for rgb in numbered(50, (320, 192))])
    return tmp_path / "in.mp4"


@pytest.mark.parametrize("accelerate", [False, True])
def test_a_file_comes_out_as_on_the_cpu(clip, accelerate):
    def frames(device):
        output = clip.with_name(f"{device}.mkv")
        streamer.enhance(clip, output, device=device, accelerate=accelerate, refresh="every", crf=0)
        return np.array([rgb_of(picture) for picture in pictures(output)], int)

    on_gpu, on_cpu = frames("cuda"), frames("cpu")
    assert len(on_gpu) == 50
    assert np.abs(on_gpu - on_cpu).mean() < 0.2


def test_the_gpu_decodes_what_software_does(clip):
    with open_container(clip, gpu="0") as container:
        if not container.streams.video[0].codec_context.is_hwaccel:
            pytest.skip("NVDEC does not open")
    on_gpu, in_software = (list(VideoFile(clip, gpu=gpu).read()) for gpu in ("0", None))
    for one, other in zip(on_gpu, in_software, strict=True):
        assert (one.time, one.colour) == (other.time, other.colour)
        assert all(map(np.array_equal, one.planes, other.planes))


@pytest.mark.parametrize("name", ["dadnet", "fcanet"])
@pytest.mark.parametrize("mixed_precision", [False, True])
def test_training_learns_what_the_cpu_does(name, mixed_precision, tmp_path):
    views = [{"size": [16, 12], "batch": 4}, {"size": [24, 16], "batch": 2}]
    changes = {"network": {"name": name, "width": 4}, "views": views, "steps": 30, "validate_every": 30}
    recipe = MIXED | changes | {"learning_rate": 0.002, "loss": {"l1": 1, "ssim": 0.3}}
    data = write_pairs(tmp_path)

    def score(device, out, **changes):
        weights = train(Recipe.parse(recipe | changes), data, data / out, device, workers=2)
        return load_weights(weights)[1].training["held_out_db"][0]

    untrained, on_cpu = score(CPU, "untrained", steps=1, learning_rate=1e-9), score(CPU, "cpu")
    on_gpu = score(CUDA, "gpu", mixed_precision=mixed_precision)
    assert abs(on_gpu - on_cpu) < (on_cpu - untrained) / 4
