"""`streamer evaluate`, as it is typed."""

import csv
import json
import shlex
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from streamer import Enhancer
from streamer.cli import main
from streamer.jobs.evaluation.sheet import MOST_ENTRIES
from streamer.models.storage import load_weights
from tests.support import ROOT
from tests.support.clips import write_clip
from tests.support.footage import scene

DATA = ROOT.parent / "shared/data"
LOSSLESS = {"qp": "0", "preset": "ultrafast"}


@pytest.fixture(autouse=True)
def _isolated(here, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(here / "torch"))


def save(name, pixels=100, size=(32, 24)):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.broadcast_to(pixels, (size[1], size[0], 3)).astype(np.uint8)).save(name)


def run(line):
    return main(["evaluate", *shlex.split(line)])


def scored(line, code=0):
    assert run(f"{line} --json scores.json --overwrite") == code
    return json.loads(Path("scores.json").read_text())


def greys(name, levels, size=(64, 48), **how):
    frames = [np.full((size[1], size[0], 3), level, np.uint8) for level in levels]
    write_clip(Path(name), frames, options=LOSSLESS, **how)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs LOL and FCANet's published results")
def test_the_published_results_get_the_papers_scores():
    folders = shlex.join(str(DATA / name) for name in ("fcanet-published", "pairs/lol-eval15/high"))
    mean = scored(f"{folders} --metrics psnr,ssim,fsim")["mean"]
    assert mean == pytest.approx({"psnr": 24.080, "ssim": 0.854, "fsim": 0.961}, abs=5e-4)


def test_the_table_json_and_csv_agree(capsys):
    for name, level in (("10.png", 151), ("9.png", 105)):
        save(f"out/{name}", level)
        save(f"high/{name}", 100)
    report = scored("out high --metrics psnr --csv scores.csv")
    near, far = 20 * np.log10(255 / np.array([5, 51]))
    expected = {
        "9.png": near,
        "10.png": far,
        "mean": (near + far) / 2,
        "spread": (near - far) / 2,
        "count": 2,
    }
    in_json = {row["picture"]: row["psnr"] for row in report["rows"]}
    assert list(in_json) == ["9.png", "10.png"]
    assert in_json | {name: report[name]["psnr"] for name in ("mean", "spread", "count")} == pytest.approx(
        expected
    )
    in_table = dict(line.split() for line in capsys.readouterr().out.splitlines()[3:-1])
    in_csv = dict(csv.reader(Path("scores.csv").read_text("utf-8-sig").splitlines()[1:]))
    for cells in (in_table, in_csv):
        assert {name: float(cell) for name, cell in cells.items()} == pytest.approx(expected, abs=1e-3)


def test_by_default_every_metric_of_the_papers_has_a_number_or_a_reason(capsys):
    noise = np.random.default_rng(0).normal(0, 4, (192, 192, 3))
    save("a.png", scene(size=(192, 192)) * 230 + noise, (192, 192))
    save("b.png", scene(size=(192, 192)) * 255, (192, 192))
    report = scored("a.png b.png")
    assert list(report["mean"]) == ["psnr", "ssim", "ms-ssim", "fsim", "gmsd", "ciede2000", "niqe", "pique"]
    assert all(report["mean"].values())
    assert list(report["unavailable"]) == ["lpips"]
    assert "no lpips" in capsys.readouterr().err
    assert scored("a.png")["mean"] == {name: report["mean"][name] for name in ("niqe", "pique")}
    assert list(scored("a.png b.png --metrics psnr,lpips", code=1)["mean"]) == ["psnr"]


def test_a_missing_library_costs_only_its_column(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pypiqe", None)
    save("a.png")
    report = scored("a.png a.png")
    assert report["mean"]["psnr"] == 100
    assert "pique" not in report["mean"]
    assert "pip install '.[evaluate]'" in capsys.readouterr().err


def test_what_cannot_be_compared_is_named_and_keeps_its_other_scores(capsys):
    for name in ("good.png", "alone.png", "small.png", "twice.bmp", "spoilt.png"):
        save(f"out/{name}")
    for name in ("good.png", "extra.png", "twice.png", "twice.jpg", "broken.png"):
        save(f"high/{name}", 90)
    save("high/small.png", size=(16, 12))
    for name in ("out/broken.png", "high/spoilt.png", "out/notes.txt", "out/._good.png"):
        Path(name).write_text("no picture")
    report, said = scored("out high --metrics psnr,brightness", code=1), capsys.readouterr().err
    assert report["count"] == {"psnr": 1, "brightness": 5}
    assert len(report["problems"]) == 6
    for words in (
        "alone.png has no reference",
        "extra.png is a reference with no picture",
        "small.png is 32x24, but high/small.png is 16x12",
        "twice.bmp could go with high/twice.jpg or high/twice.png",
        "out/broken.png is not a picture",
        "high/spoilt.png is not a picture",
        "left out: out/notes.txt",
    ):
        assert words in said
    assert "._good" not in said


@pytest.mark.parametrize(
    ("result", "reference"),
    [
        ("out/a b/Shot.PNG", "high/a b/shot.bmp"),
        ("out/low00690.png", "high/normal00690.png"),
        ("out/12/3.png", "out/Label/12.png"),
        ("out/cafe\u0301.png", "high/caf\u00e9.png"),
    ],
)
def test_names_pair_as_data_sets_and_disks_have_them(result, reference):
    save(result, 100)
    save(reference, 151)
    folder = "out/Label" if "Label" in reference else "high"
    assert [row["psnr"] for row in scored(f"out {folder} --metrics psnr")["rows"]] == pytest.approx([13.9794])


def test_a_name_stays_text(capsys):
    names = ["=1+1.png", "+1.png", "-1.png", "@A1.png", " =1.png", "\t=1.png", "a;=1.png", "夜\x1b[2J.png"]
    for name in names:
        save(f"out/{name}")
    report = scored("out --metrics brightness --csv scores.csv --sheet sheet.png")
    assert {row["picture"] for row in report["rows"]} == set(names)
    assert "\x1b" not in capsys.readouterr().out
    lines = Path("scores.csv").read_text("utf-8-sig").splitlines()[1:-3]
    assert len(lines) == len(names)
    assert all(line.startswith(("\"'", '"a;', '"夜')) for line in lines)


@pytest.mark.parametrize("mode", ["guided", "native"])
def test_a_model_is_scored_on_what_a_job_would_write(mode):
    for seed in range(2):
        save(f"low/{seed}.png", scene(seed) * (20 + 25 * seed), (160, 96))
    assert main(["low", "out", "--mode", mode, "--denoise", "0.5", "--quiet"]) == 0
    assert scored("low out --metrics psnr")["mean"]["psnr"] < 25
    assert scored(f"low out --metrics psnr --mode {mode} --denoise 0.5")["mean"]["psnr"] == 100


def test_bare_is_the_network_alone():
    dark = (scene(size=(45, 31)) * 30).astype(np.uint8)
    lit = load_weights("fcanet")[0](torch.from_numpy(dark).permute(2, 0, 1)[None] / 255)
    save("dark.png", dark, (45, 31))
    save("lit.png", (lit[0].permute(1, 2, 0) * 255).round().numpy(), (45, 31))
    assert scored("dark.png lit.png --metrics psnr --model fcanet --mode bare")["mean"]["psnr"] > 70
    assert scored("dark.png lit.png --metrics psnr --model fcanet --mode native")["mean"]["psnr"] < 50


def test_several_models_share_one_table_and_one_sheet(capsys):
    for seed in range(2):
        save(f"low/{seed}.png", scene(seed) * 40, (160, 96))
        save(f"high/{seed}.png", scene(seed) * 255, (160, 96))
    alone = {name: scored(f"low high --metrics psnr --model {name} --quiet") for name in ("fcanet", "dadnet")}
    assert alone["fcanet"]["mean"] != alone["dadnet"]["mean"]
    both = scored("low high --metrics psnr --model fcanet --model dadnet --csv scores.csv --sheet sheet.png")
    assert both == {"models": alone}
    means = [[name, f"{report['mean']['psnr']:.3f}"] for name, report in alone.items()]
    assert [line.split() for line in capsys.readouterr().out.splitlines()[-3:-1]] == means
    rows = csv.DictReader(Path("scores.csv").read_text("utf-8-sig").splitlines())
    assert [[row["model"], f"{float(row['psnr']):.3f}"] for row in rows if row["picture"] == "mean"] == means

    dark, sheet = np.asarray(Image.open("low/1.png")), Image.open("sheet.png").tobytes()
    panels = [dark, *(Enhancer(model=name)(dark) for name in alone), np.asarray(Image.open("high/1.png"))]
    assert np.diff([sheet.index(panel[-1].tobytes()) for panel in panels]).tolist() == [3 * 304] * 3


def test_a_clip_is_scored_frame_by_frame():
    greys("truth.mkv", [100] * 6)
    greys("blinking.mp4", [100, 120] * 3)
    report = scored("blinking.mp4 truth.mkv")
    assert [row["seconds"] for row in report["rows"]] == [0, 0.04, 0.08, 0.12, 0.16, 0.2]
    assert [row["psnr"] for row in report["rows"]] == pytest.approx([100, 22.1] * 3, abs=0.5)
    assert [report["mean"][name] for name in ("flicker", "flicker-error")] == pytest.approx([20, 20], abs=1)
    assert scored("truth.mkv")["mean"] == pytest.approx({"brightness": 100, "flicker": 0}, abs=0.6)
    assert scored("blinking.mp4 truth.mkv --start 0.08 --duration 0.12")["count"]["psnr"] == 3


def test_a_clip_is_enhanced_as_a_job_would():
    frames = [(scene() * level).astype(np.uint8) for level in (30, 30, 34, 38, 30, 34)]
    write_clip(Path("dark.mp4"), frames, options=LOSSLESS)
    assert main(["dark.mp4", "lit.mp4", "--crf", "0", "--quiet"]) == 0
    assert scored("dark.mp4 lit.mp4 --model dadnet")["mean"]["psnr"] == 100
    assert scored("dark.mp4 lit.mp4 --strength 0.5")["mean"]["psnr"] < 40


def test_clips_that_do_not_correspond_are_named(capsys):
    greys("a.mp4", [100] * 6)
    greys("short.mp4", [100] * 4)
    greys("small.mp4", [100] * 6, size=(32, 24))
    greys("gappy.mp4", [100] * 5, times=[Fraction(index, 25) for index in (0, 1, 3, 4, 5)])
    for line, code, words in (
        ("a.mp4 short.mp4", 1, "short.mp4 ends after 4 frames"),
        ("short.mp4 a.mp4", 1, "short.mp4 ends before a.mp4"),
        ("a.mp4 small.mp4", 2, "a.mp4 is 64x48, but small.mp4 is 32x24"),
        ("gappy.mp4 a.mp4", 2, "out of step: frame 2"),
    ):
        assert run(line) == code
        assert words in capsys.readouterr().err


def test_the_sheet_shows_results_beside_references():
    save("a.png", (200, 0, 0))
    save("b.png", (0, 0, 200))
    for name in ("a.png", "b.png"):
        Image.open(name).resize((600, 400)).save(name)
    assert run("a.png b.png --metrics psnr --sheet sheet.png") == 0
    sheet = np.asarray(Image.open("sheet.png"))
    red, blue = (np.nonzero((sheet == colour).all(axis=2))[1] for colour in ((200, 0, 0), (0, 0, 200)))
    assert min(len(red), len(blue)) > 0.9 * 300 * 200
    assert red.max() < blue.min()


def test_the_sheet_of_a_long_clip_is_a_sample_of_all_of_it():
    write_clip(Path("a.mp4"), [np.full((48, 64, 3), (0, level, 0), np.uint8) for level in range(60, 260 - 5)])
    assert run("a.mp4 --sheet sheet.png") == 0
    sheet = np.asarray(Image.open("sheet.png"))
    greens = sheet[(sheet[..., 0] < 9) & (sheet[..., 2] < 9), 1]
    assert greens.min() < 65 < 240 < greens.max()
    assert len(greens) <= MOST_ENTRIES * 64 * 48


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent", "absent does not exist"),
        ("empty", "holds no pictures"),
        ("out other", "has a reference of its name"),
        ("out high/a.png", "must be one too"),
        ("out old.json", "must both be pictures"),
        ("out --metrics psnr", "psnr needs a REFERENCE"),
        ("out high --metrics pnsr", "did you mean psnr"),
        ("out --metrics flicker", "is for video"),
        ("out --duration 3", "is for video"),
        ("out --mode bare --denoise 1", "--denoise has no effect"),
        ("out --device cpu", "is for a --model"),
        ("out --strength 3", "strength"),
        ("out --model dadnet --model nobody", "unknown model"),
        ("out --json old.json", "add --overwrite"),
        ("out --json x.txt --csv x.txt", "a file of their own"),
        ("out high --sheet high/a.png --overwrite", "is an input"),
        ("out --sheet sheet.pdf", "cannot write a picture"),
    ],
)
def test_a_wrong_request_is_refused_and_changes_nothing(line, words, here, capsys):
    for name in ("out/a.png", "high/a.png", "other/b.png"):
        save(name)
    Path("empty").mkdir()
    Path("old.json").write_text("mine")
    before = {path: path.read_bytes() for path in here.rglob("*.*")}
    assert run(line) == 2
    assert words in capsys.readouterr().err
    assert {path: path.read_bytes() for path in here.rglob("*.*")} == before
