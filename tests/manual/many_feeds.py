"""A benchmark, and no test: the CPU time and memory of `streamer serve`, for 1 to 16 dark feeds.

    MEDIAMTX=path/to/mediamtx python -m tests.manual.many_feeds [page|record|publish] [FEEDS ...]

The camera replays the sample clip, encoded beforehand, so that it takes little of the machine.
With `page`, each feed's MJPEG stream has a viewer, who does not decode it.
"""

import multiprocessing
import signal
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, chdir, suppress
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
WIDTH, HEIGHT, FPS = 640, 360, 15
SETTLING_SECONDS, SECONDS = 4, 10


def make_clip():
    """Forth and back, so that it loops without a cut."""
    with av.open(SAMPLE) as sample, av.open("clip.ts", "w") as clip:
        frames = [frame.reformat(WIDTH, HEIGHT).to_ndarray() for frame in sample.decode(video=0)][::2]
        options = {"tune": "zerolatency", "g": str(FPS), "crf": "20"}
        video = clip.add_stream("libx264", FPS, options, width=WIDTH, height=HEIGHT)
        for planes in frames + frames[::-1]:
            clip.mux(video.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))


def replay(url):
    with av.open("clip.ts") as clip, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
        video = output.add_stream_from_template(clip.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in clip.demux() if packet.size]
        for index in paced(FPS):
            data, is_keyframe = packets[index % len(packets)]
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = video, Fraction(1, FPS), is_keyframe
            packet.pts = packet.dts = index
            output.mux(packet)


def watch(url):
    with suppress(OSError), urlopen(url) as stream:
        while stream.read(2**16):
            pass


def measure(server, kind, count):
    names, client = [str(number) for number in range(count)], Client(*free_ports(1))
    outputs = {"page": lambda name: [], "record": "{}.mp4".format, "publish": server.url}[kind]
    feeds = feeds_file(**{name: {"source": server.url("in"), "outputs": outputs(name)} for name in names})
    command = Command("serve", feeds, "--port", str(client.port))
    try:
        eventually(lambda: is_listening(client.port))
        client.reaches("live", *names)
        for name in names * (kind == "page"):
            threading.Thread(target=watch, args=[f"{client.url}/feeds/{name}.mjpeg"], daemon=True).start()
        time.sleep(SETTLING_SECONDS)
        family = [process := psutil.Process(command.process.pid), *process.children()]

        def totals():
            statuses, cpu = [client.status(name) for name in names], [each.cpu_times() for each in family]
            frames, dropped = sum(each.frames for each in statuses), sum(each.dropped for each in statuses)
            return frames, dropped, sum(each.user + each.system for each in cpu), time.monotonic()

        before = totals()
        time.sleep(SECONDS)
        frames, dropped, cpu, seconds = (now - then for now, then in zip(totals(), before, strict=True))
        memory = sum(each.memory_full_info().pss for each in family) / 1e6  # shared pages count once
        cost = f"{cpu / seconds:.2f} cores, {1000 * cpu / frames:.2f} ms a frame, {memory:.0f} MB"
        load = f"{dropped / (frames + dropped):.1%} dropped, patience {client.status('0').patience:g}"
        print(f"{count} x {kind}: {cost}, {load}")
    finally:
        command.interrupt()


def main(kind="record", *counts):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        stack.callback((server := Server(Path(folder))).kill)
        make_clip()
        (
            camera := multiprocessing.get_context("spawn").Process(target=replay, args=[server.url("in")])
        ).start()
        stack.callback(camera.kill)
        for count in counts or (1, 4, 16):
            measure(server, kind, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
