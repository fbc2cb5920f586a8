"""The command: its messages, its exit codes, and that a mistake changes no file."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamer.cli import main
from streamer.cli.console import progress_bar
from streamer.cli.parser import COMMANDS
from streamer.settings import Settings
from tests.support import ROOT
from tests.support.clips import Sound, contents, hear, numbers, pictures, quadrants, rgb_of, write_clip

pytestmark = pytest.mark.usefixtures("here")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, or names that Windows forbids")


@pytest.fixture
def files():
    write_clip("in.mp4")
    Image.fromarray(quadrants()).save("in.png")
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:70])
    for name in ("words.mp4", "words.txt", "words.jpg", "old.mp4", "raw.dng"):
        Path(name).write_text("Nothing to see.\n" * 200)
    Path("empty.mp4").touch()
    Path("mine.yaml").write_text("crf: 30\n")
    Path("bare").mkdir()


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("", 2, "INPUT"),
        ("in.mp4", 2, "OUTPUT"),
        ("in.mp4 old.mp4 out.mp4", 2, "one input and one output"),
        ("gone.mp4 out.mp4", 2, "does not exist"),
        ("words.mp4 out.mp4", 1, "not a video"),
        ("empty.mp4 out.mp4", 1, "not a video"),
        ("words.txt out.mp4", 1, "no video"),
        ("words.jpg out.jpg", 1, "not a picture"),
        ("cut.png out.png", 1, "damaged"),
        ("in.mp4 old.mp4", 2, "--overwrite"),
        ("in.mp4 bare/../in.mp4 --overwrite", 2, "is an input"),
        ("in.mp4 bare", 2, "a folder"),
        ("in.mp4 nowhere/out.mp4", 2, "no folder"),
        ("in.mp4 out.png --start 60", 2, "no frames"),
        ("in.mp4 out.png --duration 1", 2, "--duration is for videos"),
        ("in.mp4 out.mp4 --quality 50", 2, "--crf"),
        ("in.png out.png --quality 50", 2, "is for JPEG"),
        ("in.mp4 out.mp4 --crop 40x40+30+0", 2, "which is 64x48"),
        ("in.png out.png --crop 40x40+30+0", 2, "which is 64x48"),
        ("in.mp4 out.mp4 --pix-fmt yuv411p", 2, "give one of yuv420p"),
        (". out --pix-fmt yuv411p", 2, "give one of yuv420p"),
        ("in.mp4 out.mkv --codec ffv1 --bitrate 1M", 2, "no bitrate"),
        ("in.mp4 out.mp4 --bitrate fast", 2, "like 4M"),
        ("in.mp4 out.mp4 --format nut", 2, ".nut"),
        ("in.mp4 - --format mp4", 2, "cannot go through a pipe"),
        ("in.mp4 - --resume", 2, "cannot go back"),
        ("in.png -", 2, "a pipe carries video"),
        ("raw.dng out.jpg", 1, "convert it"),
        (". out.mp4", 2, "named like a file"),
        ("in.mp4 out", 2, ".mp4"),
        ("in.png out.mp4", 2, ".png"),
        ("bare out", 2, "no videos or pictures"),
        (". old.mp4", 2, "is a folder"),
        (". . --overwrite", 2, "input folder"),
        (". out --codec h266x", 2, "unknown codec"),
        ("in.mp4 out.mp4 --strenght 1", 2, "did you mean --strength?"),
        ("in.mp4 out.mp4 --strength 7", 2, "strength"),
        ("in.mp4 out.mp4 --start soon", 2, "start"),
        ("in.mp4 out.mp4 --model nonet", 2, "unknown model"),
        (". out --model nonet", 2, "unknown model"),
        ("in.mp4 out.mp4 --device cuda:99", 2, "cuda"),
        ("in.mp4 out.mp4 --config gone.yaml", 2, "unknown config"),
        ("in.mp4 out.mp4 --stats old.mp4", 2, "--overwrite"),
        ("in.mp4 out.mp4 --stats in.mp4 --overwrite", 2, "is an input"),
        ("in.mp4 out.mp4 --stats mine.yaml --config mine.yaml --overwrite", 2, "is an input"),
        ("in.mp4 out.mp4 --stats out.mp4", 2, "another name"),
        (f"in.mp4 {'x' * 300}.mp4", 1, "x"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(files, command, code, message, here, capfd):
    before = contents(here), sorted(here.iterdir())
    assert main(shlex.split(command)) == code
    output, errors = capfd.readouterr()
    assert output == "" and len(errors.splitlines()) == 1 and message in errors
    assert (contents(here), sorted(here.iterdir())) == before


@posix_only
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_to_the_input_is_the_input(files, link, capsys):
    link("in.mp4", "link.mp4")
    assert main(["in.mp4", "link.mp4", "--overwrite"]) == main(["link.mp4", "in.mp4", "--overwrite"]) == 2
    assert capsys.readouterr().err.count("is an input") == 2


@posix_only
@pytest.mark.parametrize(
    "stem", ["a b", "été 夜", "100%d", "file:x", "12:30", "[red]x[", "a?b#c", "a\x1b\nb"]
)
def test_names_are_just_names(stem, stand_in, capsys):
    write_clip(f"{stem}.MP4")
    Image.fromarray(quadrants()).save(f"{stem}.JPG")
    assert main([f"{stem}.MP4", f"{stem} lit.MKV"]) == main([f"{stem}.JPG", f"{stem} lit.PNG"]) == 0
    assert numbers(f"{stem} lit.MKV") == list(range(10)) and Path(f"{stem} lit.PNG").exists()
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 2 and lines[0].startswith(repr(stem)[1:-1])


def test_help_and_bad_input_do_not_load_torch(files):
    script = """
import sys
from streamer.cli import main
assert main(["words.mp4", "out.mp4"]) == 1 and main(["in.mp4", "out.mp4", "--codec", "none"]) == 2
try:
    main(["--help"])
finally:
    assert not {"torch", "cv2"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "streamer train" in done.stdout
    assert all(f"--{name.replace('_', '-')}" in done.stdout for name in Settings.model_fields)


def test_a_dark_clip_goes_through_the_real_network(capsys):
    write_clip("in.mp4", [rgb_of(pictures(ROOT / "samples/dark.mp4")[0])] * 25, sounds=[Sound()])
    assert main(["in.mp4", "out.mp4", "--stats", "stats.json", "--device", "cpu"]) == 0
    before, after = (np.mean([rgb_of(frame) for frame in pictures(name)]) for name in ("in.mp4", "out.mp4"))
    assert after > 2 * before and len(pictures("out.mp4")) == 25
    assert hear("out.mp4") == pytest.approx(hear("in.mp4"), abs=0.001)
    stats, (line,) = json.loads(Path("stats.json").read_text()), capsys.readouterr().err.splitlines()
    assert "25 frames" in line and "CPU" in line and "ran at {}x{}".format(*stats["network_size"]) in line
    assert set(stats["stage_seconds"]) == {"capture", "enhance", "encode"} and stats["frames"] == 25


def test_flags_undo_a_config_file(files, stand_in, capsys):
    Path("both.yaml").write_text("compare: true\nquiet: true\n")
    assert main(["in.mp4", "wide.mp4", "--config", "both.yaml"]) == 0
    assert capsys.readouterr() == ("", "")
    assert main(["in.mp4", "plain.mp4", "--config", "both.yaml", "--no-compare"]) == 0
    assert (pictures("wide.mp4")[0].width, pictures("plain.mp4")[0].width) == (128, 64)


def test_python_callers_get_notes_through_logging_only():
    script = """
from tests.support.clips import StandInEngine, write_clip
import streamer.jobs.worker
streamer.jobs.worker.Worker.engine = StandInEngine()
write_clip("in.mkv", subtitles=("subrip", [(0, 0.2, "a")]))
assert streamer.enhance("in.mkv", "out.ts").omissions
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert done.stdout == done.stderr == b""


def test_running_out_of_memory_is_one_line(files, stand_in, capsys):
    stand_in.on_frame = lambda frame: np.empty(2**60, np.uint8)
    assert main(["in.mp4", "out.mp4"]) == 1
    assert capsys.readouterr().err == "streamer: out of memory\n"


def test_a_terminal_gets_a_bar_with_the_name_as_it_is(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with progress_bar(quiet=False) as show:
        show(Path("[red]a.mp4"), 10, 0.1)
        show(Path("[red]a.mp4"), 50, 0.5)
    drawn = capsys.readouterr().err
    assert "[red]a.mp4" in drawn and "50%" in drawn and "50 frames" in drawn and "fps" in drawn


@pytest.mark.parametrize("command", COMMANDS)
def test_every_subcommand_has_light_help_and_refuses_in_one_line(command, capsys):
    line = [sys.executable, "-X", "importtime", "-m", "streamer", command, "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert f"usage: streamer {command}" in done.stdout and "torch" not in done.stderr
    assert main([command, "a", "--zzz"]) == 2
    assert capsys.readouterr().err == "streamer: unknown option --zzz\n"
