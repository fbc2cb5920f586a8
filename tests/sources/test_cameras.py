"""Cameras and the virtual camera, with paced stand-ins where the drivers would be, and HTTP MJPEG."""

import errno
import io
import os
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import pyvirtualcam
from av.container import Flags
from av.device import DeviceInfo
from PIL import Image

import streamer
from streamer.cli import main
from streamer.media.frame import BT601
from streamer.sources import camera_drivers, cameras
from streamer.sources.camera_drivers import AVFOUNDATION, DSHOW, V4L2
from tests.support.clips import StandInEngine, pictures, times, write_clip
from tests.support.paced_camera import paced, picture
from tests.support.rig import SIZE, Job, eventually, shows_notice

pytestmark = pytest.mark.usefixtures("here", "brisk")


class Opened:
    """A container whose reads, once the driver hangs, do what FFmpeg's do: block, unless told not to."""

    def __init__(self, container, driver):
        self._container, self._driver, self.is_hung = container, driver, False

    def __getattr__(self, name):
        return getattr(self._container, name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._container.close()
        self._driver.opened = None

    def demux(self):
        while self.is_hung and not self._driver.error:
            if self._container.flags & Flags.non_block.value:
                av.error.err_check(-errno.EAGAIN)
            time.sleep(0.05)
        return self._container.demux()


class Driver:
    """A webcam with MJPEG at 30 fps and YUYV at 5, that comes as a real stream through a pipe."""

    def __init__(self, monkeypatch):
        self.rates = {"mjpeg": 30, "rawvideo": 5}
        self.error, self.real_fps, self.asked = None, None, []
        self.opened = None
        self._open = av.open
        monkeypatch.setattr(av, "open", self.open)
        self._monkeypatch, self.size = monkeypatch, SIZE
        self.modes = None  # each as width, height and top rate, for a driver that refuses the rest
        self.devices = [DeviceInfo("/dev/video70", "Porch", False, ["video"])]
        monkeypatch.setattr(camera_drivers, "enumerate_input_devices", self._enumerate)
        self.becomes(V4L2)

    def becomes(self, backend):
        for module in (cameras, camera_drivers):
            self._monkeypatch.setattr(module, "DRIVER", backend)
        if backend is not V4L2:
            self.modes = [(*SIZE, 30)]

    def _enumerate(self, format):
        if format == "dshow" and not any("audio" in device.media_types for device in self.devices):
            av.error.err_check(-errno.EIO)
        return self.devices

    def _log_devices(self):
        for device in self.devices:
            named = f'  Alternative name "{device.name}"\n'
            for piece in (f'"{device.description}"', f" ({device.media_types[0]}", ")", "\n", named):
                av.logging.log(av.logging.INFO, "dshow", piece)
        av.error.err_check(-errno.EIO)

    def _choose_mode(self, format, asked):
        rate = asked.get("framerate", 29.97 if format == "avfoundation" else None)
        for width, height, top in self.modes:
            size = f"{width}x{height}"
            if asked.get("video_size", size) == size and abs(float(rate or top) - top) < 0.01:
                self.size, self.rates = (width, height), {"rawvideo": round(top)}
                return
        for width, height, top in self.modes * (format == "avfoundation"):
            av.logging.log(av.logging.ERROR, format, f"  {width}x{height}@[{1:f} {top:f}]fps\n")
        av.error.err_check(-errno.EIO)

    def open(self, url, mode="r", format=None, options=None, container_options=None, **others):
        if format not in ("v4l2", "avfoundation", "dshow"):
            return self._open(url, mode, format, options, container_options, **others)
        asked = (options or {}) | (container_options or {})
        if "list_devices" in asked:
            self._log_devices()
        if self.modes:
            self._choose_mode(format, asked)
        self.asked.append((url, asked))
        codec = asked.get("input_format", "rawvideo")
        if self.opened:
            av.error.err_check(-errno.EBUSY)
        if self.error or codec not in self.rates:
            av.error.err_check(-(self.error or errno.EINVAL))
        reading, writing = os.pipe()
        threading.Thread(target=self._send, args=[writing, codec]).start()
        quick = {"analyzeduration": "1", "probesize": "32"} | (container_options or {})
        self.opened = Opened(self._open(io.FileIO(reading), "r", "nut", options, quick), self)
        return self.opened

    def _send(self, pipe, codec):
        rate = self.rates[codec]
        with (
            suppress(OSError, av.FFmpegError),
            io.FileIO(pipe, "w") as file,
            self._open(file, "w", "nut") as output,
        ):
            stream = output.add_stream(codec, rate, width=self.size[0], height=self.size[1], thread_count=1)
            stream.pix_fmt = "yuvj422p" if codec == "mjpeg" else "yuyv422"
            for index in paced(self.real_fps or rate):
                if self.error:
                    return
                frame = picture(index, self.size)
                frame.time_base = Fraction(1, rate)
                output.mux(stream.encode(frame))


@pytest.fixture
def driver(monkeypatch):
    driver = Driver(monkeypatch)
    yield driver
    driver.error = errno.ENODEV


@pytest.mark.parametrize(
    ("rates", "granted"),
    [
        ({"mjpeg": 30, "rawvideo": 5}, "30 fps, mjpeg"),
        ({"mjpeg": 10, "rawvideo": 30}, "30 fps, rawvideo"),
        ({"rawvideo": 15}, "15 fps, rawvideo"),
    ],
)
def test_the_fastest_mode_is_taken_and_named(driver, stand_in, rates, granted, capsys):
    driver.rates = rates
    assert main(["--camera", "70", "out.mp4", "--size", "640x360", "--duration", "0.5"]) == 0
    assert f"camera 70 grants 160x96 at {granted}" in capsys.readouterr().err
    assert {options["video_size"] for _, options in driver.asked} == {"640x360"} and pictures("out.mp4")


@pytest.mark.parametrize(
    ("camera", "error", "advice"),
    [
        ("71", None, "streamer cameras"),
        ("70", errno.EBUSY, "close the program"),
        ("70", errno.EACCES, "group `video`"),
    ],
)
def test_a_camera_that_cannot_be_had_gets_advice(driver, stand_in, camera, error, advice, capsys):
    driver.error = error
    assert main(["--camera", camera, "out.mp4"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("backend", "devices", "url"),
    [
        (
            AVFOUNDATION,
            [("0", "Microphone", "audio"), ("0", "Desk", "video"), ("1", "Capture screen 0", "video")],
            "0:none",
        ),
        (DSHOW, [("@cm_1", "Microphone", "audio"), ("@pnp_2", "Desk", "video")], "video=@pnp_2"),
        (DSHOW, [("@pnp_2", "Desk", "video")], "video=@pnp_2"),
    ],
)
def test_numbers_count_only_cameras(driver, kept, capsys, backend, devices, url):
    driver.becomes(backend)
    driver.devices = [DeviceInfo(path, name, False, [kind]) for path, name, kind in devices]
    assert main(["cameras"]) == 0 and capsys.readouterr().out == "0  Desk\n"
    kept(Job(None, "out.mp4", camera=0)).gets_more(1)
    assert driver.asked[0][0] == url


@pytest.mark.parametrize(
    ("backend", "modes", "settings", "chosen", "recorded"),
    [
        (AVFOUNDATION, [(160, 90, 25)], {}, (160, 90, 25), (160, 90)),
        (AVFOUNDATION, [(160, 90, 59.94), (320, 180, 5)], {}, (160, 90, 60), (160, 90)),
        (AVFOUNDATION, [(160, 90, 50), (160, 90, 25)], {"fps": 10}, (160, 90, 25), (160, 90)),
        (
            AVFOUNDATION,
            [(64, 36, 30), (128, 96, 30), (160, 90, 30)],
            {"size": "54p"},
            (160, 90, 30),
            (96, 54),
        ),
        (DSHOW, [(160, 90, 25)], {"size": "54p", "fps": 10}, (160, 90, 25), (96, 54)),
    ],
)
def test_a_driver_that_refuses_other_modes_is_given_one_of_its_own(
    driver, kept, backend, modes, settings, chosen, recorded
):
    driver.becomes(backend)
    driver.modes = modes
    job = kept(Job(None, "out.mp4", camera="Porch", **settings))
    job.gets_more(3)
    job.finish()
    first = pictures("out.mp4")[0]
    assert (*driver.size, driver.rates["rawvideo"]) == chosen and (first.width, first.height) == recorded


def test_raw_frames_of_a_linux_webcam_are_bt601_at_any_size(driver, kept):
    driver.rates, driver.size, colours = {"rawvideo": 5}, (1280, 64), []
    job = kept(
        Job(None, "out.mp4", StandInEngine(on_frame=lambda frame: colours.append(frame.colour)), camera=70)
    )
    job.gets_more(1)
    job.finish()
    assert colours[0].matrix == pictures("out.mp4")[0].colorspace == BT601


def test_a_mac_finds_its_camera_again_under_another_number(driver, kept):
    driver.becomes(AVFOUNDATION)
    driver.devices = [DeviceInfo("0", "Desk", False, ["video"])]
    job = kept(Job(None, "out.mp4", camera=0))
    job.gets_more(1)
    driver.devices = [DeviceInfo(str(n), name, False, ["video"]) for n, name in enumerate(["Phone", "Desk"])]
    driver.error = errno.EIO
    eventually(lambda: len(driver.asked) > 1)
    assert driver.asked[1][0] == "1:none"


def test_an_unplugged_camera_is_waited_for(driver, kept):
    job = kept(Job(None, "out.mp4", camera="Porch"))
    job.gets_more()
    driver.error = errno.ENODEV
    eventually(lambda: len(driver.asked) > 6)
    job.stays_down()
    driver.error = None
    eventually(lambda: job.now.reconnects == 1)
    job.gets_more()
    job.finish()
    notices = [shows_notice(frame) for frame in pictures("out.mp4")]
    assert any(notices) and not notices[-1]


def test_a_driver_that_hangs_is_closed_and_opened_again(driver, kept, monkeypatch):
    monkeypatch.setattr("streamer.sources.receiver.HUNG_SECONDS", 0.5)
    job = kept(Job(None, "out.mp4", camera=70))
    job.gets_more(1)
    driver.opened.is_hung = True
    eventually(lambda: job.now.reconnects == 1)
    job.gets_more()


def test_a_camera_slower_than_it_claims_is_recorded_at_its_real_speed(driver, kept):
    driver.real_fps = 10
    job = kept(Job(None, "out.mp4", camera=70))
    job.gets_more(25)
    summary = job.finish()
    assert times("out.mp4")[-1] == pytest.approx(summary.seconds, abs=0.7)
    assert np.median(np.diff(times("out.mp4"))) == pytest.approx(0.1, abs=0.02)


def test_overload_rests_the_network_and_drops_the_oldest_frames(driver, kept):
    ages = []

    def slowly(frame):
        ages.append(time.monotonic() - frame.arrival)
        time.sleep(0.1)

    job = kept(Job(None, "out.mp4", StandInEngine(on_frame=slowly), camera=70))
    eventually(lambda: job.now.dropped > 60)
    assert job.engine.feed.patience > 1 and "overloaded" in job.now.status
    assert np.median(ages[-10:]) < 1  # with none dropped it would be over 2


def test_the_virtual_camera_gets_limited_range_frames_and_is_released(driver, kept, monkeypatch):
    sent, closed = [], []

    class Backend:
        def __init__(self, *, width, height, fourcc, device, **_):
            if device != "/dev/video9":
                raise RuntimeError("No v4l2 loopback device found. Did you run 'modprobe v4l2loopback'?")
            assert (width, height, fourcc.to_bytes(4, "little")) == (*SIZE, b"I420")

        send = staticmethod(sent.append)
        close = staticmethod(lambda: closed.append(True))
        device = staticmethod(lambda: "a stand-in")

    monkeypatch.setattr("pyvirtualcam.camera.BACKENDS", {})
    monkeypatch.setattr("streamer.sinks.virtual_camera.sys", SimpleNamespace(platform="linux"))
    for reason in ("no driver", "Did you run 'modprobe"):
        with pytest.raises(streamer.StreamerError, match=reason):
            kept(Job(None, camera=70, virtual_camera=True)).ended()
        eventually(lambda: not driver.opened)
        pyvirtualcam.register_backend("stand-in", Backend)
    job = kept(Job(None, camera=70, virtual_camera_device=9))
    eventually(lambda: len(sent) > 10)
    job.finish()
    planes = np.array(sent).reshape(len(sent), -1, SIZE[0])
    assert planes[:, SIZE[1] * 3 // 4].min() == pytest.approx(24, abs=1) and closed == [True]


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        if self.path == "/clip.mkv":
            self.end_headers()
            self.wfile.write(Path("clip.mkv").read_bytes())
            return
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        Image.new("RGB", SIZE, "#202020").save(jpeg := io.BytesIO(), "JPEG")
        head = f"--next\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n".encode()
        with suppress(OSError):
            for _ in paced(10):
                self.wfile.write(head + jpeg.getvalue() + b"\r\n")


def test_http_mjpeg_is_timed_by_its_arrival_and_a_file_is_refused(kept):
    write_clip("clip.mkv")
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as web:
        threading.Thread(target=web.serve_forever).start()
        try:
            job = kept(Job(f"http://127.0.0.1:{web.server_port}/video", "out.mp4"))
            job.gets_more(10)
            job.finish()
            with pytest.raises(streamer.UsageError, match="download it"):
                streamer.enhance(f"http://127.0.0.1:{web.server_port}/clip.mkv", "clip.mp4")
        finally:
            web.shutdown()
    assert np.median(np.diff(times("out.mp4"))) == pytest.approx(0.1, abs=0.02)
