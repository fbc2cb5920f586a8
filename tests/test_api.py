"""What Python programs use besides `enhance`'s plain call, and files at an address."""

import os
import subprocess
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import streamer
from tests.support import ROOT
from tests.support.clips import (
    LIFT,
    Sound,
    contents,
    corners,
    hear,
    number_of,
    numbers,
    quadrants,
    write_clip,
)
from tests.support.rig import Camera, eventually

pytestmark = pytest.mark.usefixtures("stand_in", "here")


def test_the_version():
    assert streamer.__version__ == version("streamer-lowlight")


def test_progress_runs_from_nothing_to_the_whole():
    calls = []
    streamer.enhance(write_clip("in.mp4"), "out.mp4", progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((Path("in.mp4"), 0, None), (Path("in.mp4"), 10, 1))


def test_frames_gives_each_frame_of_a_part_with_its_time():
    write_clip("in.mp4", 50, sounds=[Sound()])
    found = [(number_of(pixels), at) for pixels, at in streamer.frames("in.mp4", start=1, duration=0.4)]
    assert found == [(25 + index, index / 25) for index in range(10)]


def test_frames_are_enhanced_upright_and_shaped(stand_in):
    stand_in.strength = 1
    write_clip("in.mp4", [quadrants()] * 3, prepare=lambda _, stream: stream.set_display_rotation(90))
    first, second, _ = streamer.frames("in.mp4", channels="bgr", size="24p")
    assert first.pixels.shape == (32, 24, 3) and not np.shares_memory(first.pixels, second.pixels)
    wanted = corners(np.rot90(quadrants())[..., ::-1]) + LIFT * 255 / 219
    assert abs(corners(first.pixels) - wanted).max() < 6 and first.pixels.flags.writeable


def test_leaving_the_loop_stops_the_work(stand_in):
    stand_in.on_frame, before = (seen := []).append, threading.active_count()
    for _ in streamer.frames(write_clip("in.mp4", 100)):
        break
    eventually(lambda: threading.active_count() <= before)  # one is counted for a moment after its work
    assert len(seen) < 20


def run_program(lines):
    """What it prints, if it ends well."""
    script = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
import streamer.jobs.frames, tests.support.clips
streamer.jobs.frames.load_engine = lambda settings: tests.support.clips.StandInEngine()
{lines}"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_program_may_end_with_frames_unread():
    write_clip("in.mp4", 100)
    run_program('next(unread := streamer.frames("in.mp4"))')


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_program_leaves_no_read_of_a_silent_feed_to_crash_its_exit(server, kept):
    kept(Camera(server))
    lines = f"""
import atexit, os, psutil, signal, time
atexit.register(lambda: print(psutil.Process().net_connections()))
streamer.sources.network.READ_SECONDS = 2
for _ in streamer.frames({server.url("in")!r}):
    os.kill({server.process.pid}, signal.SIGSTOP)
    time.sleep(0.2)
    break
"""
    assert run_program(lines) == "[]\n"


def test_a_slow_reader_of_a_live_source_gets_fresh_frames():
    found = []
    for frame in streamer.frames(write_clip("in.mp4", 100), loop=True, duration=1):
        found.append(frame.time)
        time.sleep(0.3)
    assert found[0] == 0 and len(found) < 8 and found[-1] > 0.4


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("gone.mp4", {}, "does not exist"),
        ("in.mp4", {"crf": 20}, "no effect"),
        ("in.mp4", {"strenght": 1}, "did you mean"),
        ("in.mp4", {"channels": "grb"}, "channels"),
    ],
)
def test_frames_refuses_a_mistake_at_the_call(source, settings, message):
    write_clip("in.mp4")
    with pytest.raises(streamer.UsageError, match=message):
        streamer.frames(source, **settings)


class Site(SimpleHTTPRequestHandler):
    """Like many servers, it cannot seek."""

    def log_message(self, *_):
        pass

    def copyfile(self, source, target):
        target.write(source.read(70_000 if "cut" in self.path else -1))


@pytest.fixture
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://me:secret@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_finished_file_at_an_address_is_read_as_a_file(site, here):
    folder, address = site
    write_clip(folder / "a.mp4", 60, sounds=[Sound(beep_at=1.5)])
    Image.fromarray(quadrants()).save(folder / "a.png")
    summary = streamer.enhance(f"{address}/a.mp4?key=secret", "out.mp4", start=1)
    assert numbers("out.mp4") == list(range(25, 60)) and hear("out.mp4")[0] == pytest.approx(0.5, abs=0.01)
    assert summary.source.endswith("/a.mp4") and "secret" not in str(summary.as_json())
    streamer.enhance(f"{address}/a.png", "out.png")
    assert np.array_equal(Image.open("out.png"), quadrants()) and sorted(contents(here)) == [
        "out.mp4",
        "out.png",
    ]
    assert len(list(streamer.frames(f"{address}/a.mp4"))) == 60


def test_a_download_that_breaks_off_is_an_error(site, here):
    folder, address = site
    write_clip(folder / "cut.mkv", np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8))
    with pytest.raises(streamer.StreamerError, match="stopped sending") as failure:
        streamer.enhance(f"{address}/cut.mkv", "out.mp4")
    assert "secret" not in str(failure.value) and not list(here.iterdir())
