"""The real command on a live feed: how it ends, what it leaves, what it shows, and what it refuses."""

import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import av
import psutil
import pytest

from streamer.cli import main
from tests.support import ROOT
from tests.support.clips import contents, pictures, times
from tests.support.rig import PATIENCE, SECRET, Camera, Command, Server, Viewer, eventually

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.skipif(os.name != "posix", reason="needs signals")]

CLIP = shlex.quote(str(ROOT / "samples/dark.mp4"))
FEED = f"rtsp://cam:{SECRET}@127.0.0.1:9/in"
KEYED = f"rtmp://127.0.0.1:9/live/{SECRET}"


def has_seconds(path, seconds):
    with suppress(av.FFmpegError, IndexError):  # it may not exist yet, or end within its header
        return times(path)[-1] >= seconds


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FEED, "no display"),
        (f"{FEED} out.png", ".mp4"),
        (f"{FEED} nowhere/out.mp4", "no folder"),
        (f"{FEED} out.mp4 --also ./out.mp4", "twice"),
        (f"{FEED} {FEED}", "is the input"),
        (f"{FEED} out.mp4 --stats out.mp4", "another name"),
        (f"{FEED} out.mp4 --restorer {CLIP} --stats {CLIP} --overwrite", "is an input"),
        (f"{FEED} out.mp4 --start 5", "--start is for files"),
        (f"{FEED} out.mp4 --loop", "--loop is for files"),
        (f"{FEED} out.mp4 --pix-fmt yuv411p", "no pixel format"),
        (f"{FEED} out.mp4 --format nut", "is for a pipe"),
        (f"{FEED} - --format mp4", "cannot go through a pipe"),
        (f"{FEED} - --keep 7d", "needs a recording"),
        ("- --loop --web", "not for a pipe"),
        (f"{FEED} out.mp4 --codec h266x", "unknown codec"),
        (f"{FEED} rtmp://127.0.0.1:9/live/{SECRET} --codec vp9", "RTMP cannot hold"),
        (f"{FEED} rtsp://127.0.0.1:9/out --segment 60", "needs a recording"),
        (f"{FEED} http://127.0.0.1:9/out", "cannot publish"),
        (f"{FEED} rtsp:/cam:{SECRET}@127.0.0.1/out", "an output is"),
        (f"{FEED} out.mp4 --camera 0", "either --camera"),
        (f"--camera {FEED} out.mp4", "not an address"),
        (f"{FEED} out.mp4 --config {FEED}", "unknown config"),
        (f"{FEED} out.mp4 --segment {FEED}", "segment"),
        (f"rtsp://cam:12/{SECRET}@127.0.0.1:9/in out.mp4", "%2F"),
        (f"rtsp:/cam:{SECRET}@127.0.0.1:9/in out.mp4", "written like"),
        (f"cam:{SECRET}@127.0.0.1:9/in out.mp4", "written like rtsp://host:554/path"),
        ("rtsp://cam:{NOT_SET_ANYWHERE}@127.0.0.1:9/in out.mp4", "NOT_SET_ANYWHERE"),
        ("gopher://127.0.0.1:9/in out.mp4", "cannot read"),
        ("--camera 0 out.mp4 --size big", "1280x720"),
        (f"{CLIP} out.mp4 --also more.mp4", "--also is for cameras"),
        (f"{FEED} a.mp4,b.mp4", "its own --also"),
        (f"{FEED} hub.example/live/{SECRET}", "an output is"),
        (f"{FEED} -{KEYED}", "begins with a dash"),
        (f"{FEED} out.mp4 --wait={KEYED}", "out of place"),
        (f"{CLIP} rtmp:/127.0.0.1:9/live/{SECRET}", "is no file"),
        (f"rtmp//127.0.0.1:9/live/{SECRET} --web", "is no file"),
        (f"'127.0.0.1/user=cam&password={SECRET}' out.mp4", "is no file"),
        *[
            (f"{FEED} out.mp4 --{name} {KEYED}", "not an address")
            for name in ("model", "codec", "stats", "crf")
        ],
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_a_mistake_gets_one_line_without_the_password(command, message, here, capfd, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert main(shlex.split(command)) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line and SECRET not in line and not contents(here)


def test_a_killed_recording_plays_and_a_restart_keeps_it(server, kept):
    kept(Camera(server, sound="pcm_mulaw"))
    arguments = [server.url("in"), "out.mp4", "--also", server.url("out"), "--stats", "stats.json"]
    first = kept(Command(*arguments))
    kept(Viewer(server.url("out"))).sees_more()
    eventually(lambda: has_seconds("out.partial.mp4", 1))
    (child,) = psutil.Process(first.process.pid).children()
    assert SECRET not in " ".join(child.cmdline())
    first.kill()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    killed = Path("out.partial.mp4").read_bytes()
    assert times("out.partial.mp4")[-1] >= 1

    Path("stats.json").write_text("earlier")
    second = kept(Command(*arguments, "--exposure", "2"))
    eventually(lambda: any(has_seconds(path, 1) for path in Path().glob("out-*.partial.mp4")))
    assert second.interrupt(signal.SIGHUP) == 0
    assert Path("out.partial.mp4").read_bytes() == killed and Path("stats.json").read_text() == "earlier"
    (recording,), (stats,) = Path().glob("out-*"), Path().glob("stats-*")
    figures = json.loads(stats.read_text())
    assert figures["outputs"][0]["files"] == [recording.name] and "partial" not in recording.name
    last = pictures(recording)[-3:]  # frame 256 has no bright stripe
    assert max(frame.to_ndarray(format="gray").max() for frame in last) > 85  # the camera's is under 65
    assert not any(SECRET.encode() in data for data in contents(Path()).values())


def test_ctrl_c_is_the_normal_end_even_with_both_servers_frozen(server, kept, tmp_path_factory):
    far = kept(Server(tmp_path_factory.mktemp("far")))
    kept(Camera(server))
    command = kept(Command(server.url("in"), far.url("out"), "--also", "out.mkv"))
    kept(Viewer(far.url("out"))).sees_more(20)
    server.freeze()
    far.freeze()
    frozen_at = eventually(lambda: has_seconds("out.partial.mkv", 0) and times("out.partial.mkv")[-1])
    eventually(lambda: has_seconds("out.partial.mkv", frozen_at + 1.5))
    (child,) = psutil.Process(command.process.pid).children()
    assert command.interrupt() == 0 and not child.is_running()
    assert times("out.mkv")[-1] > frozen_at + 1.5 and not Path("out.partial.mkv").exists()
    far.kill()
    assert "recorded out.mkv" in command.log.read_text() and "Traceback" not in command.log.read_text()


def test_a_script_without_a_main_guard_runs_once_and_never_loads_opencv(server, kept):
    kept(Camera(server))
    Path("pickle.py").write_text("raise SystemExit('a file in the working folder was imported')")
    Path("mine").mkdir()
    Path("mine/script.py").write_text(
        "import sys, streamer\n"
        "print('begun')\n"
        f"summary = streamer.enhance({server.url('in')!r}, {server.url('out')!r}, duration=2)\n"
        "print(summary.frames > 0, summary.outputs[0].is_up, 'cv2' in sys.modules)\n"
    )
    done = subprocess.run(
        [sys.executable, "mine/script.py"], capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "begun\nTrue True False\n", "")
