"""Opens a camera in the best mode that it has."""

import errno
import logging
from pathlib import Path

import av
from av.container import Flags, InputContainer

from streamer.errors import Rejected, StreamerError, Unavailable
from streamer.media.frame import BT601
from streamer.media.libav import next_packet
from streamer.settings import Settings
from streamer.sources.camera_drivers import (
    AVFOUNDATION,
    DRIVER,
    V4L2,
    Device,
    Options,
    avfoundation_modes,
    list_cameras,
)

log = logging.getLogger("streamer")

USUAL_SIZE, USUAL_FPS = (1280, 720), 30.0
NEARLY = 0.95  # 29.97 will do for 30
OPEN_SECONDS = 8  # for the first picture, which FFmpeg awaits in a busy loop


class Camera:
    def __init__(self, settings: Settings) -> None:
        self._wanted, self._size, self._fps = str(settings.camera), settings.size_for(), settings.fps
        self.name = f"camera {self._wanted}"
        self._device: Device | None = None
        self._mode: Options | None = None

    def check(self) -> None:
        self._find()

    def open(self) -> InputContainer:
        self._url = DRIVER.url.format(path=self._find())
        if self._mode is not None:
            return self._open_in(self._mode)
        container, self._mode = self._open_best()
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
            return Rejected(f"{self.name} is forbidden: {DRIVER.permission}")
        # macOS and Windows have one error for everything.
        advice = f"close any program that is using it, or {DRIVER.permission}"
        return Unavailable(f"{self.name} does not start ({error.strerror}): {advice}")

    def _missing(self) -> Unavailable:
        return Unavailable(f"{self.name} is not there: plug it in, or see `streamer cameras`")

    def _find(self) -> str:
        if DRIVER is V4L2:  # not from the list, which leaves out those that we may not open
            path = f"/dev/video{self._wanted}" if self._wanted.isdecimal() else self._wanted
            if Path(path).is_char_device():
                return path
        devices, known = list_cameras(DRIVER), self._device
        if known is None:
            found = [each for each in devices if self._wanted in (str(each.number), each.path, each.name)]
        else:  # numbers shift as cameras come and go, and on macOS they are the only path there is
            found = [each for each in devices if (each.path, each.name) == (known.path, known.name)]
            found += [each for each in devices if DRIVER is AVFOUNDATION and each.name == known.name]
        if not found:
            raise self._missing()
        self._device = found[0]
        return found[0].path

    def _modes(self, size: tuple[int, int] | None, fps: float | None) -> list[Options]:
        """Linux grants the nearest mode. The others refuse any that they lack, so the defaults give way."""
        if DRIVER is AVFOUNDATION and (offered := avfoundation_modes(self._url)):
            width, height, rate = min(offered, key=lambda mode: _distance(mode, size, fps))
            return [{"video_size": f"{width}x{height}", "framerate": str(rate)}]
        sized = {"video_size": "{}x{}".format(*size or USUAL_SIZE)}
        paced = {"framerate": f"{fps or USUAL_FPS:g}"}
        return [sized | paced, *[paced] * (not size), *[sized] * (not fps), *[{}] * (not (size or fps))]

    def _open_best(self) -> tuple[InputContainer, Options]:
        """If it lacks what the user asked for, the frames of another mode are brought to that."""
        try:
            return self._open_fastest(self._modes(self._size, self._fps))
        except av.FFmpegError as error:
            if not (self._size or self._fps) or isinstance(error, av.ExitError):
                raise
        return self._open_fastest(self._modes(None, None))

    def _open_fastest(self, modes: list[Options]) -> tuple[InputContainer, Options]:
        """The first mode that reaches the rate, or else the one that comes nearest."""
        slow: list[tuple[float, Options]] = []
        for mode in (mode | variant for mode in modes for variant in DRIVER.variants):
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

    def _open_in(self, mode: Options) -> InputContainer:
        """Reads must not block: no timeout reaches one that is waiting inside a hung driver."""
        options = mode | {"fpsprobesize": "0", "fflags": f"+{Flags.non_block.value}"}  # it has no name there
        # Plain `options` also reach the decoder, which would take the size we asked for as the one granted.
        container = av.open(
            self._url, "r", DRIVER.format, container_options=options, timeout=(OPEN_SECONDS, None)
        )
        decoder = container.streams.video[0].codec_context
        if DRIVER is V4L2 and decoder.name == "rawvideo":  # untagged, and at any size not BT.709
            decoder.colorspace = BT601
        return container


def _distance(
    mode: tuple[int, int, float], size: tuple[int, int] | None, fps: float | None
) -> tuple[float, ...]:
    """From what is wanted. A faster or larger mode will do, since frames can be thinned and shrunk."""
    (width, height, rate), (wanted_width, wanted_height) = mode, size or USUAL_SIZE
    slowness = max(NEARLY * (fps or USUAL_FPS) - rate, 0)
    lack = max(wanted_width - width, 0) + max(wanted_height - height, 0)
    is_other_shape = abs(width * wanted_height / (height * wanted_width) - 1) > 0.01
    return *((lack, slowness) if size else (slowness, lack)), is_other_shape, width * height, rate


def _rate(container: InputContainer) -> float:
    video = container.streams.video[0]
    rates = (video.average_rate, video.guessed_rate)
    return next((float(rate) for rate in rates if rate and rate < 1000), USUAL_FPS)
