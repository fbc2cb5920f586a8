"""Makes small videos with real codecs, and reads them back without the code under test."""

import shlex
import subprocess
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Interpolation

from streamer.settings import Controls

ACCURATE = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
MILLISECOND = Fraction(1, 1000)
RATE = 25
SOUND_RATE = 48000
LIFT = 40
SUBTITLE_HEADER = (
    b"[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\nFormat: Name, Fontname, Fontsize\n"
    b"Style: Default,Arial,16\n\n[Events]\n"
    b"Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n"
)


class StandInEngine:
    """Spares tests of the file side the network. It adds LIFT to luma at strength 1, one frame late."""

    description = "a stand-in"
    is_native = False
    network_size = (96, 54)
    network_runs = 1

    def __init__(self, strength=0, on_frame=lambda frame: None):
        self.strength, self.on_frame, self.in_flight = strength, on_frame, []
        self.controls, self.patience = Controls(), 1.0

    def warm_up(self):
        pass

    def open_feed(self, is_alone=False):
        self.feed = feed = StandInEngine(self.strength, self.on_frame)
        return feed

    def submit(self, frame):
        self.on_frame(frame)
        if self.strength:
            luma, bits = frame.arrays[0], frame.colour.bits  # of a picture, all of RGB
            lifted = np.minimum(
                luma.astype(int) + round((LIFT << bits - 8) * self.controls.strength), 2**bits - 1
            ).astype(luma.dtype)
            frame = frame.with_arrays([lifted, *frame.arrays[1:]])
        finished, self.in_flight = self.in_flight, [frame]
        return finished

    def drain(self):
        finished, self.in_flight = self.in_flight, []
        return finished


def numbered(count, size=(64, 48)):
    """RGB frames that spell their index in eight stripes."""
    for index in range(count):
        stripes = np.array([200 if index >> bit & 1 else 30 for bit in range(8)], np.uint8)
        yield np.tile(stripes[np.arange(size[0]) * 8 // size[0], None], (size[1], 1, 3))


def number_of(rgb):
    middles = (2 * np.arange(8) + 1) * rgb.shape[1] // 16
    return sum(1 << bit for bit, x in enumerate(middles) if rgb[len(rgb) // 2, x, 1] > 130)


def quadrants(size=(64, 48)):
    """Four colours, so that every turn and mirroring looks different."""
    colours = np.array([[[180, 40, 40], [40, 160, 40]], [[40, 40, 180], [170, 170, 60]]], np.uint8)
    return colours[np.arange(size[1]) * 2 // size[1]][:, np.arange(size[0]) * 2 // size[0]]


def corners(rgb):
    height, width = rgb.shape[:2]
    return rgb[[height // 4, 3 * height // 4]][:, [width // 4, 3 * width // 4]].astype(int)


@dataclass
class Sound:
    codec: str = "aac"
    language: str = "und"
    beep_at: float = 0.5  # seconds after the first frame
    rate: int = SOUND_RATE
    layout: str = "mono"


def write_clip(
    path,
    frames=10,
    *,
    times=None,
    time_base=MILLISECOND,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    tags=None,
    sounds=(),
    subtitles=None,
    prepare=lambda container, stream: None,
    container_options=None,
):
    """`frames` is a count, or RGB arrays or av frames. `subtitles` is (codec, [(start, end, text)])."""
    frames = list(numbered(frames) if isinstance(frames, int) else frames)
    times = times or [Fraction(index, RATE) for index in range(len(frames))]
    tags = tags or {}
    if options is None:
        options = (
            {"crf": "8", "preset": "veryfast", "g": "10", "sc_threshold": "0"} if codec == "libx264" else {}
        )
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, RATE, options, time_base=time_base)
        pictures = [_picture(frame, pix_fmt, tags) for frame in frames]
        stream.width, stream.height, stream.pix_fmt = pictures[0].width, pictures[0].height, pix_fmt
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        packets = []
        for sound in sounds:
            packets += _sound_packets(container, sound, times[0], times[-1] + Fraction(1, RATE))
        if subtitles:
            packets += _subtitle_packets(container, *subtitles)
        prepare(container, stream)
        for picture, time in zip(pictures, times, strict=True):
            picture.pts, picture.time_base = round(time / time_base), time_base
            packets += stream.encode(picture)
        packets += stream.encode(None)
        for packet in sorted(packets, key=lambda packet: packet.dts * packet.time_base):
            if packet.stream is stream:
                packet.duration = round(1 / (RATE * time_base))
            container.mux(packet)
    return path


def _picture(frame, pix_fmt, tags):
    if isinstance(frame, av.VideoFrame):
        return frame
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24").reformat(
        format=pix_fmt,
        dst_colorspace="ITU709" if tags.get("colorspace") == 1 else "ITU601",
        dst_color_range=tags.get("color_range", 2 if pix_fmt.startswith(("yuvj", "gray")) else 1),
        interpolation=ACCURATE,
    )


def _sound_packets(container, sound, start, end):
    stream = container.add_stream(sound.codec, sound.rate, layout=sound.layout)
    stream.metadata["language"] = sound.language
    clock = np.arange(round((end - start) * sound.rate)) / sound.rate
    samples = 0.5 * np.sin(2 * np.pi * 1000 * clock) * (abs(clock - sound.beep_at - 0.05) < 0.05)
    packets = []
    for first in range(0, len(samples), 960):
        chunk = av.AudioFrame.from_ndarray(
            samples[None, first : first + 960].astype(np.float32), "flt", "mono"
        )
        chunk.sample_rate, chunk.time_base = sound.rate, Fraction(1, sound.rate)
        chunk.pts = round(start * sound.rate) + first
        packets += stream.encode(chunk)
    return packets + stream.encode(None)


def _subtitle_packets(container, codec, lines):
    stream = container.add_stream(codec, time_base=MILLISECOND)
    stream.codec_context.subtitle_header = SUBTITLE_HEADER
    stream.metadata["language"] = "fra"
    packets = []
    for order, (start, end, text) in enumerate(lines):
        line = av.subtitles.subtitle.SubtitleSet.create(f"{order},0,Default,,0,0,0,,{text}".encode(), 0, 0)
        packet = stream.codec_context.encode_subtitle(line)
        packet.stream, packet.time_base = stream, MILLISECOND
        packet.pts = packet.dts = round(start * 1000)
        packet.duration = round((end - start) * 1000)
        packets.append(packet)
    return packets


def pictures(path):
    """The frames of a file, as far as it plays."""
    found = []
    with av.open(f"file:{path}") as container:
        try:
            for picture in container.decode(video=0):
                found.append(picture)
        except av.InvalidDataError:
            pass
    return found


def rgb_of(picture):
    return picture.to_ndarray(format="rgb24", interpolation=ACCURATE)


def numbers(path):
    return [number_of(rgb_of(picture)) for picture in pictures(path)]


def times(path):
    """Seconds after the first frame."""
    stamps = np.array([picture.time for picture in pictures(path)])
    return stamps - stamps[0]


def hear(path, track=0):
    """When the beep begins and when the sound ends, in seconds after the first frame."""
    zero, loud = pictures(path)[0].time, []
    with av.open(f"file:{path}") as container:
        resampler = av.AudioResampler("flt", "mono")
        for chunk in container.decode(audio=track):
            end = chunk.time + chunk.samples / chunk.sample_rate
            for mono in resampler.resample(chunk):
                loud += list(chunk.time + np.flatnonzero(abs(mono.to_ndarray()[0]) > 0.2) / chunk.sample_rate)
    return loud[0] - zero if loud else None, end - zero


def read_subtitles(path):
    """(start, end, text), in seconds after the first frame."""
    zero, lines = pictures(path)[0].time, []
    with av.open(f"file:{path}") as container:
        for packet in container.demux(subtitles=0):
            for line in packet.decode() if packet.size else ():
                start, end = (
                    stamp * packet.time_base for stamp in (packet.pts, packet.pts + packet.duration)
                )
                if line.dialogue:
                    lines.append((round(start - zero, 2), round(end - zero, 2), line.dialogue.decode()))
    return lines


def contents(folder):
    """Every file under a folder, hidden ones too, with its bytes."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(folder):
    """The names under a folder, without the records of what they were made from."""
    return sorted(Path(name).as_posix() for name in contents(Path(folder)) if ".streamer" not in name)


def ffmpeg(arguments, **options):
    """Runs the program, and returns what it wrote to its standard output. Any complaint fails."""
    command = ["ffmpeg", "-v", "error", "-y", *shlex.split(arguments)]
    options = options or {"stdin": subprocess.DEVNULL}
    done = subprocess.run(command, capture_output=True, timeout=60, **options)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr
    return done.stdout
