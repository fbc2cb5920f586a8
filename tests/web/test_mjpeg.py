"""The JPEGs and their stream, as real players read them."""

import asyncio
import io
import os
import socket
import subprocess
from fractions import Fraction
from http.client import HTTPConnection
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from streamer.media.formats import LiveFormat, LiveFrame, Orientation, VideoFormat
from streamer.media.frame import BT709, Colour
from streamer.sinks.preview import Preview
from tests.support.clips import pictures
from tests.support.paced_camera import FPS
from tests.support.rig import PATIENCE, SIZE, Process, eventually, program
from tests.support.served import AT_ONCE, TOKEN, Served, frame_number

pytestmark = pytest.mark.usefixtures("here")


def test_jpegs_are_made_only_for_viewers(house):
    house.gets_more("porch")
    assert house.metric("feed_jpegs_total", feed="porch") == 0
    with av.open(f"{house.url}/feeds/porch.mjpeg", options=AT_ONCE, timeout=PATIENCE) as stream:
        frames = [frame for frame, _ in zip(stream.decode(video=0), range(20), strict=False)]
        assert house.metric("feed_viewers", feed="porch") == 1
    assert {(frame.width, frame.height) for frame in frames} == {SIZE}
    assert len({frame.to_ndarray().tobytes() for frame in frames}) > 10
    eventually(lambda: house.metric("feed_viewers", feed="porch") == 0)
    house.gets_more("porch", 1)
    encoded = house.metric("feed_jpegs_total", feed="porch")
    house.gets_more("porch")
    assert house.metric("feed_jpegs_total", feed="porch") == encoded > 10


def test_a_viewer_who_reads_nothing_holds_up_nobody(server, kept, monkeypatch):
    served = kept(Served({"porch": server.url("in")}))
    encode = Preview.jpeg

    async def large(*arguments):
        return await encode(*arguments) + bytes(2**20)  # one fills every buffer on the way

    monkeypatch.setattr(Preview, "jpeg", large)
    with socket.create_connection(("127.0.0.1", served.port)) as stuck:
        stuck.sendall(b"GET /feeds/porch.mjpeg HTTP/1.1\r\nHost: localhost\r\n\r\n")
        served.gets_more("porch", 30)
        assert 0 < served.metric("feed_jpegs_total", feed="porch") < 5
        with av.open(f"{served.url}/feeds/porch.mjpeg", options=AT_ONCE, timeout=PATIENCE) as stream:
            assert len(list(zip(stream.decode(video=0), range(10), strict=False))) == 10
        served.kill()


@pytest.mark.parametrize(("width", "size"), [(None, (720, 1280)), (400, (480, 854)), (4000, (720, 1280))])
def test_a_jpeg_is_upright_in_the_right_colours_and_made_once(width, size):
    colour, rgb = Colour(BT709), np.array([200, 40, 90])
    codes = (colour.from_rgb @ rgb / 255 * colour.spans + colour.zeros).round()
    shapes = [(720, 1280), (360, 640), (360, 640)]
    frame = LiveFrame(tuple(np.full(s, c, np.uint8) for s, c in zip(shapes, codes, strict=True)), colour)
    video = VideoFormat(1280, 720, colour, Fraction(30), Fraction(1, 30), orientation=Orientation(True))
    preview = Preview()
    preview.open(LiveFormat(video, 0))
    picture, _ = (Image.open(io.BytesIO(asyncio.run(preview.jpeg(frame, width)))) for _ in range(2))
    assert picture.size == size and picture.getpixel((99, 99)) == pytest.approx(rgb, abs=3)
    assert preview.encoded == 1


def test_ffmpeg_records_the_stream_at_its_true_speed(locked):
    url = f"{locked.url}/feeds/porch.mjpeg?token={TOKEN}"
    command = [program("ffmpeg"), "-analyzeduration", "1", "-i", url, "-t", "2", "-c", "copy", "out.mkv"]
    subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE)
    frames = pictures("out.mkv")
    assert (frames[0].width, frames[0].height) == SIZE
    numbers = np.unwrap([frame_number(frame.to_ndarray(format="gray")) for frame in frames], period=256)
    # Passed on one for one, the camera's frames would play a quarter too fast.
    assert np.polyfit([frame.time for frame in frames], numbers, 1)[0] == pytest.approx(FPS, rel=0.12)


def test_vlc_plays_the_stream(locked, kept, here):
    here.chmod(0o777)
    user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}  # VLC refuses root
    shown = ["--vout=yuv", "--yuv-file=shown.yuv", "--yuv-chroma=I420"]
    url = f"{locked.url}/feeds/porch.mjpeg?token={TOKEN}"
    kept(Process([program("vlc"), "--intf=dummy", "--ignore-config", "--no-dbus", *shown, url], **user))
    area = SIZE[0] * SIZE[1]

    def numbers():
        frames = Path("shown.yuv").read_bytes().split(b"FRAME\n")[1:-1] if Path("shown.yuv").exists() else []
        return {frame_number(np.frombuffer(each, np.uint8, area).reshape(SIZE[::-1])) for each in frames}

    eventually(lambda: len(numbers()) > 10)


def test_a_stream_ends_with_its_feed_and_is_then_refused(server, kept):
    served = kept(Served(dict.fromkeys(["porch", "yard"], server.url("in"))))
    connection = HTTPConnection("127.0.0.1", served.port, PATIENCE)
    connection.request("GET", "/feeds/porch.mjpeg")
    with connection.getresponse() as response:
        assert response.readline() == b"--frame\r\n"
        served.supervisor.feeds[0].stop()
        assert response.read().endswith(b"\xff\xd9\r\n")
    connection.close()
    assert [served.ask(f"/feeds/{name}.mjpeg").code for name in ("porch", "yard")] == [410, 200]
