"""Each metric against another implementation's figure for the same pictures, or against arithmetic."""

import hashlib
import math
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import safetensors.torch
import torch
from kornia.metrics import ssim
from scipy import io

from streamer.errors import UsageError
from streamer.models.evaluation.lpips import BACKBONES
from streamer.models.evaluation.metrics import METRICS, Resources
from streamer.models.evaluation.niqe import patch_features
from streamer.models.evaluation.scorer import Scorer
from tests.support.scored_pictures import photo_pair, random_backbone


def score(name, result, reference=None, **resources):
    return Scorer([name], Resources(**resources))("row", result, reference)[name]


def flat(colour, size=(32, 32)):
    return np.full((*size, 3), colour, np.uint8)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))


@pytest.mark.parametrize(
    ("name", "size", "from_piq", "tolerance"),
    [
        ("psnr", (401, 455), 16.64113, 1e-4),
        ("fsim", (401, 455), 0.945098, 2e-6),
        ("fsim", (192, 256), 0.907590, 2e-6),
        ("fsim", (177, 201), 0.917766, 2e-6),
        ("gmsd", (401, 455), 0.046051, 2e-6),
        ("gmsd", (192, 256), 0.036693, 2e-6),
        ("ms-ssim", (192, 256), 0.956097, 1e-4),
    ],
)
def test_agrees_with_piq(name, size, from_piq, tolerance):
    assert score(name, *photo_pair(*size)) == pytest.approx(from_piq, abs=tolerance)


def test_niqe_agrees_with_basicsr():
    assert [score("niqe", rgb) for rgb in photo_pair()] == pytest.approx([7.6833, 3.0893], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "backbone", "save", "from_lpips"),
    [("lpips", "alex", torch.save, 0.0400405), ("lpips-vgg", "vgg", safetensors.torch.save_file, 0.0494915)],
)
def test_lpips_agrees_with_its_authors_on_a_random_backbone(name, backbone, save, from_lpips):
    backbone = BACKBONES[backbone]
    backbone.path.parent.mkdir(parents=True)
    save(random_backbone(backbone.build()), backbone.path)
    assert score(name, *photo_pair(67, 90)) == pytest.approx(from_lpips, abs=2e-6)


def test_ssim_of_two_greys_is_its_luminance_term():
    expected = (2 * 50 * 100 + 2.55**2) / (50**2 + 100**2 + 2.55**2)
    assert score("ssim", flat(50), flat(100)) == pytest.approx(expected, abs=1e-4)


def test_gaussian_ssim_agrees_with_kornia():
    pair = photo_pair(64, 64)
    similarity = ssim(
        *(torch.from_numpy(rgb / 255).permute(2, 0, 1)[None] for rgb in pair), 11, padding="valid"
    )
    assert score("ssim-gaussian", *pair) == pytest.approx(similarity.mean().item(), abs=1e-4)


def test_ciede2000_is_a_mean_over_every_band():
    half_white = flat(0, (600, 4))
    half_white[300:] = 255
    assert score("ciede2000", half_white, flat(0, (600, 4))) == pytest.approx(50, abs=0.01)


def test_pique_dislikes_noise():
    photo = photo_pair(192, 192)[1]
    noisy = (photo + np.random.default_rng(0).normal(0, 25, (192, 192, 1))).clip(0, 255).astype(np.uint8)
    assert 0 < score("pique", photo) < score("pique", noisy) - 20


def test_only_the_columns_that_say_so_match_brightness():
    reference = photo_pair(64, 64)[1] // 2 * 2
    assert score("psnr", reference // 2, reference) < 15
    assert score("psnr-brightness-matched", reference // 2, reference) == 100
    assert score("ssim-brightness-matched", reference // 2, reference) == pytest.approx(1, abs=1e-4)


def test_depth_does_not_change_a_score():
    result, reference = photo_pair(64, 64)
    assert score("psnr", result * np.uint16(257), reference) == pytest.approx(
        score("psnr", result, reference)
    )


@pytest.mark.parametrize(
    ("levels", "truths", "flicker", "error"),
    [
        ([80, 80, 80], [80, 80, 80], 0, 0),
        ([20, 50, 80], [80, 80, 80], 0, 0),
        ([80, 90, 80], [80, 80, 80], 10, 10),
        ([80, 90, 80], [40, 50, 40], 10, 0),
    ],
    ids=["steady", "a fade", "a blink", "a blink that is in the truth"],
)
def test_flicker(levels, truths, flicker, error):
    scorer = Scorer(["flicker", "flicker-error"], Resources())
    *early, last = (scorer("", flat(level), flat(truth)) for level, truth in zip(levels, truths, strict=True))
    assert early == [{}, {}]
    assert last == pytest.approx({"flicker": flicker, "flicker-error": error}, abs=1e-3)


def test_flicker_in_opposite_regions_does_not_cancel():
    blink, scorer = flat(70), Scorer(["flicker"], Resources())
    blink[16:] = 90
    assert [scorer("", rgb, None) for rgb in (flat(80), blink, flat(80))][-1]["flicker"] == pytest.approx(10)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [name for name in METRICS if not name.startswith(("lpips", "flicker"))])
def test_tiny_and_blank_pictures_get_a_number_or_a_reason(name):
    least = METRICS[name].least_side
    for result, reference in (photo_pair(1, 1), photo_pair(least, least), (flat(0, (192, 192)),) * 2):
        scorer = Scorer([name], Resources())
        scores = scorer("row", result, reference)
        assert math.isfinite(scores[name]) if scores else list(scorer.gaps.values()) == [["row"]]


def test_a_named_niqe_model_is_used(tmp_path):
    photo = photo_pair(192, 192)[1][..., [1, 1, 1]]
    own = {"mu_prisparam": patch_features(photo[..., 0]).mean(axis=0), "cov_prisparam": np.eye(36)}
    io.savemat(tmp_path / "own.mat", own)
    assert score("niqe", photo, niqe_model=tmp_path / "own.mat") == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", ["model.mat", "model.npz"])
@pytest.mark.parametrize("content", [b"", b"some text" * 30])
def test_another_file_is_no_niqe_model(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match="is not a NIQE model"):
        Scorer(["niqe"], Resources(niqe_model=tmp_path / name))


def test_a_backbone_is_fetched_only_on_request_and_only_if_intact(tmp_path, monkeypatch):
    served, real = tmp_path / "served.pth", BACKBONES["alex"]
    torch.save(random_backbone(real.build()), served)
    digest = hashlib.sha256(served.read_bytes()).hexdigest()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def complaint(file, sha256, may_download):
            url = f"http://127.0.0.1:{server.server_port}/{file}"
            monkeypatch.setitem(BACKBONES, "alex", replace(real, url=url, sha256_prefix=sha256))
            return Scorer(["lpips"], Resources(may_download=may_download)).unavailable.get("lpips")

        try:
            assert "add --download" in complaint("served.pth", digest, may_download=False)
            assert "cannot fetch" in complaint("absent.pth", digest, may_download=True)
            assert "invalid hash" in complaint("served.pth", "0" * 8, may_download=True)
            assert not real.path.exists()
            assert complaint("served.pth", digest, may_download=True) is None
            assert complaint("absent.pth", digest, may_download=False) is None
            real.path.write_bytes(served.read_bytes()[:1000])
            assert "is damaged" in complaint("served.pth", digest, may_download=False)
        finally:
            server.shutdown()
