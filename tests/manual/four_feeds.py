"""A benchmark, and no test: four dark 640x360 feeds at 15 fps, in one process and in four.

    MEDIAMTX=path/to/mediamtx python -m tests.manual.four_feeds [SECONDS]

The cameras replay the sample clip, encoded beforehand, so that they take little of the machine.
Each feed's MJPEG stream has a viewer throughout, who counts its pictures and does not decode them.
A job reports twice a second, so its count of enhanced frames may be out by eight.
"""

import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from urllib.request import urlopen

import av
import psutil

from tests.support import ROOT
from tests.support.paced_camera import paced
from tests.support.rig import Command, Server, eventually, free_ports, is_listening
from tests.support.served import Client, feeds_file

SAMPLE = ROOT / "samples/dark.mp4"
NAMES = ["porch", "yard", "drive", "shed"]
WIDTH, HEIGHT, FPS = 640, 360, 15
SETTLING_SECONDS = 5


def make_clip():
    """Forth and back, so that it loops without a cut."""
    with av.open(SAMPLE) as sample, av.open("clip.ts", "w") as clip:
        frames = [frame.reformat(WIDTH, HEIGHT).to_ndarray() for frame in sample.decode(video=0)][::2]
        options = {"tune": "zerolatency", "g": str(FPS), "crf": "20"}
        video = clip.add_stream("libx264", FPS, options, width=WIDTH, height=HEIGHT)
        for planes in frames + frames[::-1]:
            clip.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))


def replay(url, first_second):
    with av.open("clip.ts") as clip, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
        video = output.add_stream_from_template(clip.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in clip.demux() if packet.size]
        for index in paced(FPS):
            data, is_keyframe = packets[(index + first_second * FPS) % len(packets)]
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = video, Fraction(1, FPS), is_keyframe
            packet.pts = packet.dts = index
            output.mux(packet)


class Watched(Client):
    """One feed of a running command."""

    def __init__(self, port, name):
        super().__init__(port)
        self.name, self.seen = name, 0
        eventually(lambda: is_listening(port))
        self.reaches("live", name)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        with suppress(OSError), urlopen(f"{self.url}/feeds/{self.name}.mjpeg") as stream:
            for line in stream:
                if line.startswith(b"Content-Length"):
                    stream.read(int(line.split()[1]) + 2)
                    self.seen += 1

    def counts(self):
        status = self.status(self.name)
        return status.frames, status.dropped, self.seen


def measure(title, feeds, commands, seconds, event=lambda: None):
    processes = [psutil.Process(command.process.pid) for command in commands]

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before, cpu_before = [feed.counts() for feed in feeds], cpu_seconds()
    event()
    time.sleep(seconds)
    cores = (cpu_seconds() - cpu_before) / seconds
    print(f"{title}, for {seconds} s, in which each camera sent {seconds * FPS} frames:")
    all_frames = all_dropped = 0
    for feed, earlier in zip(feeds, before, strict=True):
        frames, dropped, seen = (now - then for now, then in zip(feed.counts(), earlier, strict=True))
        all_frames, all_dropped, status = all_frames + frames, all_dropped + dropped, feed.status(feed.name)
        lately = f"delay {status.delay_ms:.0f} ms, patience {status.patience:g}"
        print(f"  {frames} enhanced, {dropped} dropped, {seen} seen by the viewer; {lately}")
    memories = [process.memory_full_info() for process in processes]
    resident, proportional = (
        sum(getattr(each, kind) for each in memories) / 2**20 for kind in ("rss", "pss")
    )
    print(f"  {all_dropped / (all_frames + all_dropped):.2%} dropped, {cores:.2f} cores")
    print(f"  {resident:.0f} MB resident; {proportional:.0f} MB with shared pages counted once", flush=True)
    return resident, proportional


def main(seconds):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def kept(thing):
            stack.callback(thing.kill)
            return thing

        server = kept(Server(Path(folder)))
        os.chdir(folder)
        make_clip()
        urls = {name: server.url(name) for name in NAMES}
        spawn = multiprocessing.get_context("spawn").Process
        cameras = [spawn(target=replay, args=[url, 2 * number]) for number, url in enumerate(urls.values())]
        for camera in cameras:
            camera.start()
            kept(camera)

        port, *ports = free_ports(1 + len(NAMES))
        apart = [
            kept(Command(url, "--wait", "--web", "--port", str(own)))
            for url, own in zip(urls.values(), ports, strict=True)
        ]
        feeds = [Watched(own, "live") for own in ports]
        time.sleep(SETTLING_SECONDS)
        of_four = measure("Four processes", feeds, apart, seconds)
        for command in apart:
            command.interrupt()

        command = kept(Command("serve", feeds_file(**urls), "--port", str(port)))
        feeds = [Watched(port, name) for name in NAMES]
        time.sleep(SETTLING_SECONDS)
        of_one = measure("One process", feeds, [command], seconds)
        print(f"  {of_one[0] / of_four[0]:.0%} and {of_one[1] / of_four[1]:.0%} of the memory of four")
        measure("The other three, as a camera is killed", feeds[1:], [command], seconds, cameras[0].kill)
        print("Health:", json.loads(feeds[0].ask("/health").data)["feeds"][NAMES[0]])
        signalled = time.monotonic()
        print(f"Exit code {command.interrupt()} after {time.monotonic() - signalled:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
