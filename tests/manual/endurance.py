"""A benchmark, and no test: a live job meets a fault every minute, and must not grow.

    MEDIAMTX=path/to/mediamtx python -m tests.manual.endurance [MINUTES]

The real command reads RTSP with sound from one server, publishes to another, and records in segments.
Each row is taken at the end of its minute, and adds up the command and its child.
"""

import itertools
import json
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import av
import psutil

from tests.support.rig import Camera, Process, Server, Viewer, eventually

SIZES = [(320, 180), (256, 192)]
FAULT_SECONDS = 12


class Rig:
    def __init__(self, folder):
        self.near, self.far = Server(folder), Server(folder)
        self._cameras = itertools.cycle(zip(SIZES, ["pcm_mulaw", "aac"], strict=True))
        self.camera = Camera(self.near, "in", *next(self._cameras))

    def kill(self):
        for process in (self.camera, self.near, self.far):
            process.kill()

    def replace_camera(self):
        self.camera.kill()
        self.camera = Camera(self.near, "in", *next(self._cameras))

    def faults(self):
        """Each with what causes it, and what mends it."""
        return {
            "camera killed": (lambda: self.camera.kill(), [self.replace_camera]),
            "its server killed": (self.near.kill, [self.near.start, self.replace_camera]),
            "output server killed": (self.far.kill, [self.far.start]),
            "camera frozen": (lambda: self.camera.freeze(), [self.replace_camera]),
            "its server frozen": (self.near.freeze, [self.near.thaw, self.replace_camera]),
            "output server frozen": (self.far.freeze, [self.far.thaw]),
        }


def footprint(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children()]
    megabytes = sum(each.memory_info().rss for each in family) / 2**20
    threads, files = sum(each.num_threads() for each in family), sum(each.num_fds() for each in family)
    return f"{megabytes:.1f} MB, {threads} threads, {files} files, {len(family)} processes"


def recorded_seconds(folder):
    total = 0
    for path in folder.glob("out-*.mp4"):
        with av.open(path) as file:
            total += float(file.streams.video[0].duration * file.streams.video[0].time_base)
    return total


def main(minutes):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        stack.callback((rig := Rig(folder)).kill)
        stack.callback((viewer := Viewer(rig.far.url("out"))).kill)
        command = [sys.executable, "-m", "streamer", rig.near.url("in"), rig.far.url("out"), "--quiet"]
        command += ["--also", folder / "out.mp4", "--segment", "45", "--stats", folder / "stats.json"]
        stack.callback((job := Process(command, stderr=None)).kill)
        eventually(lambda: viewer.frames)
        started, faults = time.monotonic(), itertools.cycle(rig.faults().items())
        for minute, (fault, (cause, remedies)) in zip(range(1, minutes + 1), faults, strict=False):
            time.sleep(10)
            cause()
            time.sleep(FAULT_SECONDS)
            for remedy in remedies:
                remedy()
            time.sleep(started + 60 * minute - 5 - time.monotonic())
            before = viewer.frames
            time.sleep(5)
            fps = (viewer.frames - before) / 5
            print(f"{minute}: {fault}; {fps:.0f} fps seen; {footprint(job.process.pid)}", flush=True)
        signalled = time.monotonic()
        job.process.send_signal(signal.SIGINT)
        print(f"exit code {job.process.wait()} after {time.monotonic() - signalled:.2f} s")
        stats = json.loads((folder / "stats.json").read_text())
        print({key: stats[key] for key in ("seconds", "frames", "dropped", "reconnects")})
        print(f"recorded {recorded_seconds(folder):.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
