"""Finds and opens cameras: all that differs between Linux, macOS and Windows."""

import errno
import logging
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import Flags, InputContainer
from av.device import enumerate_input_devices

from streamer.errors import Rejected, StreamerError, Unavailable
from streamer.media.libav import next_packet
from streamer.settings import Settings

log = logging.getLogger("streamer")

USUAL_SIZE, USUAL_FPS = "1280x720", 30.0
NEARLY = 0.95  # 29.97 will do for 30
OPEN_SECONDS = 8  # for the first picture, which FFmpeg awaits in a busy loop


@dataclass(frozen=True)
class Backend:
    format: str
    url: str  # with a place for the device's path
    variants: tuple[dict[str, str], ...]  # options to try, the likeliest to reach full rate first
    permission: str  # how a user grants it


# Uncompressed HD often does not fit through USB at full rate. DirectShow finds the compressed mode itself.
V4L2 = Backend(
    "v4l2", "{path}", ({"input_format": "mjpeg"}, {}), "add your user to the group `video`, and log in again"
)
AVFOUNDATION = Backend(
    "avfoundation",
    "{path}:none",
    ({"pixel_format": "nv12"},),
    "allow your terminal in System Settings > Privacy & Security > Camera",
)
DSHOW = Backend(
    "dshow",
    "video={path}",
    ({"rtbufsize": "32M"},),
    "allow desktop apps in Settings > Privacy & security > Camera",
)
BACKEND = {"darwin": AVFOUNDATION, "win32": DSHOW}.get(sys.platform, V4L2)


@dataclass(frozen=True)
class Device:
    number: int
    path: str
    name: str


def list_cameras() -> list[Device]:
    found = []
    with suppress(av.FFmpegError):  # as DirectShow answers when there are none
        found = [
            device
            for device in enumerate_input_devices(BACKEND.format)
            if "audio" not in device.media_types or "video" in device.media_types
            if not device.description.startswith("Capture screen")
        ]
    devices = []
    for position, device in enumerate(found):
        node = re.fullmatch(r"/dev/video(\d+)", device.name)
        devices.append(Device(int(node[1]) if node else position, device.name, device.description))
    return sorted(devices, key=lambda device: device.number)


class Camera:
    def __init__(self, settings: Settings) -> None:
        self._wanted, self._fps = str(settings.camera), settings.fps
        self._size = "{}x{}".format(*size) if (size := settings.size_for()) else None
        self.name = f"camera {self._wanted}"
        self._device: Device | None = None
        self._mode: dict[str, str] | None = None

    def check(self) -> None:
        self._find()

    def open(self) -> InputContainer:
        self._url = BACKEND.url.format(path=self._find())
        if self._mode is not None:
            return self._open_in(self._mode)
        container, self._mode = self._open_fastest()
        video = container.streams.video[0]
        granted = f"{video.width}x{video.height} at {_rate(container):.4g} fps, {video.codec_context.name}"
        log.info("%s grants %s", self.name, granted)
        return container

    def read(self, container: InputContainer) -> av.Packet:
        """A copy: Linux lends the driver's own buffer, which is unmapped when an unplugged camera closes."""
        lent = next_packet(container)
        packet = av.Packet(lent.size)
        if lent.size:
            packet.update(bytes(lent))
        packet.stream, packet.time_base, packet.is_keyframe = lent.stream, lent.time_base, lent.is_keyframe
        packet.pts, packet.dts = lent.pts, lent.dts
        return packet

    def failure(self, error: av.FFmpegError) -> StreamerError:
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            return self._missing()
        if error.errno == errno.EBUSY:
            return Unavailable(f"{self.name} is busy: close the program that is using it")
        if isinstance(error, av.ExitError):
            return Unavailable(f"{self.name} sends no picture: plug it in again, or try a smaller --size")
        if isinstance(error, PermissionError):
            return Rejected(f"{self.name} is forbidden: {BACKEND.permission}")
        # macOS and Windows have one error for everything.
        mode = "try another --size or --fps, " if self._size or self._fps else ""
        advice = f"{mode}close any program that is using it, or {BACKEND.permission}"
        return Unavailable(f"{self.name} does not start ({error.strerror}): {advice}")

    def _missing(self) -> Unavailable:
        return Unavailable(f"{self.name} is not there: plug it in, or see `streamer cameras`")

    def _find(self) -> str:
        if BACKEND is V4L2:  # not from the list, which leaves out those that we may not open
            path = f"/dev/video{self._wanted}" if self._wanted.isdecimal() else self._wanted
            if Path(path).is_char_device():
                return path
        devices, known = list_cameras(), self._device
        if known is None:
            found = [each for each in devices if self._wanted in (str(each.number), each.path, each.name)]
        else:  # numbers shift as cameras come and go, and on macOS they are the only path there is
            found = [each for each in devices if (each.path, each.name) == (known.path, known.name)]
            found += [each for each in devices if BACKEND is AVFOUNDATION and each.name == known.name]
        if not found:
            raise self._missing()
        self._device = found[0]
        return found[0].path

    def _modes(self) -> list[dict[str, str]]:
        """Linux grants the nearest mode. The others refuse any that they lack, so the defaults give way."""
        size, rate = {"video_size": self._size or USUAL_SIZE}, {"framerate": f"{self._fps or USUAL_FPS:g}"}
        asked = [size | rate, *[rate] * (not self._size), *[size] * (not self._fps)]
        if not (self._size or self._fps):
            asked.append({})
        return [mode | variant for mode in asked for variant in BACKEND.variants]

    def _open_fastest(self) -> tuple[InputContainer, dict[str, str]]:
        """The first mode that reaches the rate, or else the one that comes nearest."""
        slow: list[tuple[float, dict[str, str]]] = []
        for mode in self._modes():
            try:
                container = self._open_in(mode)
            except av.FFmpegError as error:
                refusal = error
                continue
            if _rate(container) >= NEARLY * (self._fps or USUAL_FPS):
                return container, mode
            slow.append((_rate(container), mode))
            container.close()
        if not slow:
            raise refusal
        _, mode = max(slow, key=lambda tried: tried[0])
        return self._open_in(mode), mode

    def _open_in(self, mode: dict[str, str]) -> InputContainer:
        """Reads must not block: no timeout reaches one that is waiting inside a hung driver."""
        options = mode | {"fpsprobesize": "0", "fflags": f"+{Flags.non_block.value}"}  # it has no name there
        # Plain `options` also reach the decoder, which would take the size we asked for as the one granted.
        return av.open(
            self._url, "r", BACKEND.format, container_options=options, timeout=(OPEN_SECONDS, None)
        )


def _rate(container: InputContainer) -> float:
    video = container.streams.video[0]
    rates = (video.average_rate, video.guessed_rate)
    return next((float(rate) for rate in rates if rate and rate < 1000), USUAL_FPS)
