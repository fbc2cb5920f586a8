"""However a job stops, what it made plays, and `--resume` finishes it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

from streamer import StreamerError, UsageError, enhance
from streamer.jobs.task import Task
from streamer.sinks.partial import PartialFile
from tests.support import ROOT
from tests.support.clips import Sound, contents, hear, numbered, numbers, read_subtitles, times, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

FRAMES = 240
LINES = [(22.0, 23.0, "late")]

# The command, signalled by its own enhancer at a fixed frame. After that it dawdles, so the signal is seen.
COMMAND = """
import os, resource, signal, sys, time
from tests.support.clips import StandInEngine
from streamer import cli
from streamer.jobs import worker

signal.signal(signal.SIGINT, signal.default_int_handler)  # tests started with `&` pass on "ignore"
number, size_limit, *arguments = sys.argv[1:]
frames = []
def on_frame(frame):
    frames.append(frame.time)
    if int(number) and len(frames) >= 200:
        if len(frames) == 200:
            os.kill(os.getpid(), int(number))
        time.sleep(0.2)
worker.Worker.engine = StandInEngine(on_frame=on_frame)
if int(size_limit):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size_limit),) * 2)
sys.exit(cli.main(arguments))
"""


def run_command(*arguments, signal_number=0, size_limit=0):
    command = [sys.executable, "-c", COMMAND, str(int(signal_number)), str(size_limit), *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@pytest.fixture
def source():
    """Half a minute at an uneven rate."""
    gaps = np.random.default_rng(0).choice([40, 41, 100, 300], FRAMES - 1).tolist()
    stamps = [Fraction(stamp, 1000) for stamp in accumulate(gaps, initial=0)]
    sounds = [Sound(beep_at=25, rate=8000)]
    return write_clip("in.mkv", numbered(FRAMES), times=stamps, sounds=sounds, subtitles=("subrip", LINES))


def stop_after(engine, count, *arguments, **options):
    seen = []

    def on_frame(frame):
        seen.append(frame)
        if len(seen) > count:
            raise StreamerError("stopped")

    engine.on_frame = on_frame
    with pytest.raises(StreamerError, match="stopped"):
        enhance(*arguments, **options)
    engine.on_frame = lambda frame: None


def assert_complete(output):
    assert numbers(output) == list(range(FRAMES))
    assert times(output) == pytest.approx(times("in.mkv"), abs=0.0011)
    assert hear(output)[0] == pytest.approx(hear("in.mkv")[0], abs=0.01)
    assert output.endswith(".ts") or read_subtitles(output) == read_subtitles("in.mkv")
    assert sorted(contents(Path())) == ["in.mkv", output]


def assert_plays(partial, at_least):
    played = numbers(partial)
    assert len(played) >= at_least and played[:at_least] == list(range(at_least))


@posix_only
@pytest.mark.parametrize(
    ("name", "suffix"),
    [("SIGINT", "mp4"), ("SIGTERM", "mov"), ("SIGKILL", "mp4"), ("SIGKILL", "mkv"), ("SIGKILL", "ts")],
)
def test_a_signal_leaves_a_playable_part_to_resume(source, name, suffix):
    number = getattr(signal, name)
    done = run_command(source, f"out.{suffix}", signal_number=number)
    if name == "SIGKILL":
        assert done.returncode == -number
    else:
        assert done.returncode == 128 + number
        assert done.stderr.splitlines()[-1].startswith(f"streamer: stopped; out.partial.{suffix} has")
    assert not Path(f"out.{suffix}").exists()
    assert_plays(f"out.partial.{suffix}", 70 if name == "SIGKILL" else 190)
    assert enhance(source, f"out.{suffix}", resume=True).resumed_frames >= 30
    assert_complete(f"out.{suffix}")


@posix_only
@pytest.mark.parametrize("room", [0.7, 0.999], ids=["midway", "in the index"])
def test_a_full_disk_leaves_a_playable_part_to_resume(source, room, monkeypatch):
    with monkeypatch.context() as patch:  # to measure the partial file at its largest
        patch.setattr(Task, "publish", lambda *_: None)
        patch.setattr(PartialFile, "remove", lambda *_: None)
        enhance(source, "out.mp4")
    size = Path("out.partial.mp4").stat().st_size
    Path("out.partial.mp4").unlink()
    done = run_command(source, "out.mp4", size_limit=int(size * room))
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "--resume" in done.stderr
    assert_plays("out.partial.mp4", 100)
    assert enhance(source, "out.mp4", resume=True).resumed_frames >= 60
    assert_complete("out.mp4")


@pytest.mark.parametrize(
    ("output", "codec"), [("out.mp4", None), ("out.mkv", "hevc"), ("out.mp4", "av1"), ("out.webm", None)]
)
def test_a_resumed_job_can_be_stopped_and_resumed_again(source, output, codec, stand_in):
    stop_after(stand_in, 130, source, output, codec=codec)
    stop_after(stand_in, 0, source, output, codec=codec, resume=True)
    assert_plays(output.replace(".", ".partial."), 60)
    stop_after(stand_in, 60, source, output, codec=codec, resume=True)
    assert enhance(source, output, codec=codec, resume=True).resumed_frames >= 100
    assert_complete(output)


def test_a_cut_is_resumed_at_the_right_frame(source, stand_in):
    enhance(source, "whole.mkv", start=3.01, duration=20)
    stop_after(stand_in, 130, source, "out.mkv", start=3.01, duration=20)
    assert enhance(source, "out.mkv", start=3.01, duration=20, resume=True).resumed_frames
    assert numbers("out.mkv") == numbers("whole.mkv")
    assert times("out.mkv") == pytest.approx(times("whole.mkv"), abs=0.0011)


def test_unfinished_work_is_neither_lost_unasked_nor_mixed_with_another_job(source, stand_in, here):
    stop_after(stand_in, 130, source, "out.mp4")
    before = contents(here)
    with pytest.raises(UsageError, match="unfinished"):
        enhance(source, "out.mp4")
    with pytest.raises(UsageError, match="other settings"):
        enhance(source, "out.mp4", resume=True, crf=30)
    os.utime(source, (0, 0))
    with pytest.raises(UsageError, match="another input"):
        enhance(source, "out.mp4", resume=True)
    assert contents(here) == before
    assert enhance(source, "out.mp4", overwrite=True).resumed_frames == 0
    assert_complete("out.mp4")


def test_overwrite_keeps_the_old_output_until_the_new_is_complete(source, stand_in):
    Path("out.mp4").write_bytes(b"old")
    stop_after(stand_in, 50, source, "out.mp4", overwrite=True)
    assert Path("out.mp4").read_bytes() == b"old"
    enhance(source, "out.mp4", overwrite=True, resume=True)
    assert_complete("out.mp4")


def test_an_output_that_appears_meanwhile_is_not_replaced(stand_in):
    stand_in.on_frame = lambda frame: Path("out.mp4").write_bytes(b"theirs")
    with pytest.raises(UsageError, match="exists"):
        enhance(write_clip("in.mp4"), "out.mp4")
    assert Path("out.mp4").read_bytes() == b"theirs"
    assert numbers("out.partial.mp4") == list(range(10))


def test_a_users_file_with_the_partial_name_is_left_alone():
    Path("out.partial.mp4").write_bytes(b"theirs")
    with pytest.raises(UsageError, match="in the way"):
        enhance(write_clip("in.mp4"), "out.mp4", overwrite=True, resume=True)
    assert Path("out.partial.mp4").read_bytes() == b"theirs"


def test_a_folder_run_again_carries_on_within_a_video(source, stand_in):
    Path("clips").mkdir()
    Path(source).rename("clips/a.mkv")

    def interrupt(frame):
        if frame.time > 20:
            raise KeyboardInterrupt

    stand_in.on_frame = interrupt
    with pytest.raises(KeyboardInterrupt):
        enhance("clips", "out")
    stand_in.on_frame = lambda frame: None
    assert enhance("clips", "out").done[0].resumed_frames
    assert numbers("out/a.mkv") == list(range(FRAMES))


def test_two_models_frames_are_never_joined(source, stand_in):
    shutil.copy(ROOT / "models/weights/dadnet.safetensors", "mine")
    stop_after(stand_in, 130, source, "out.mp4", model="mine")
    shutil.copy(ROOT / "models/weights/fcanet.safetensors", "mine")
    with pytest.raises(UsageError, match="weights"):
        enhance(source, "out.mp4", model="mine", resume=True)


def test_a_partial_file_of_version_0_5_is_finished_without_its_other_picture(source, stand_in, caplog):
    stop_after(stand_in, 130, source, "out.mp4")
    status = Path(source).stat()
    job = {"source": [source, status.st_size, status.st_mtime_ns], "settings": {}, "encoders": "18.1.1"}
    Path(".out.partial.mp4.json").write_text(json.dumps({"job": job, "first_time": "0"}))
    assert enhance(source, "out.mp4", resume=True).resumed_frames == 0 and "starting again" in caplog.text
    assert_complete("out.mp4")


def test_a_new_rate_is_resumed_on_the_same_grid(source, stand_in):
    enhance(source, "whole.mkv", fps=10)
    stop_after(stand_in, 100, source, "out.mkv", fps=10)
    assert enhance(source, "out.mkv", fps=10, resume=True).resumed_frames
    assert numbers("out.mkv") == numbers("whole.mkv")


def test_a_partial_file_is_ours_by_its_record_and_not_by_its_inode(here):
    """On FAT, macOS gives a file a new number when it gets its first data."""
    first, second = PartialFile(here / "out.mp4"), PartialFile(here / "out.mp4")
    first.begin({}, resume=False)
    shutil.copy(first.path, "moved")
    Path("moved").replace(first.path)
    assert first.abandon(is_empty=False)
    second.begin({}, resume=False)
    assert not first.abandon(is_empty=True) and second.path.exists()


@posix_only
@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.png"])
def test_nothing_is_more_readable_than_its_source(source, output, stand_in, here):
    Path(source).chmod(0o400)
    modes = set()
    stand_in.on_frame = lambda frame: modes.update(path.stat().st_mode & 0o77 for path in here.glob("*out*"))
    enhance(source, output, start=21.9)
    assert modes <= {0} and Path(output).stat().st_mode & 0o777 == 0o600


def test_no_room_for_a_thread_is_out_of_memory(source, monkeypatch, here):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(StreamerError, match="out of memory"):
        enhance(source, "out.mp4")
    assert list(contents(here)) == ["in.mkv"]
