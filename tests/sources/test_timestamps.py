"""Pauses, jumps, edits and changes of sound, with the ffmpeg program as the judge of what a file shows."""

import re
import struct
from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamer import enhance
from tests.support.clips import RATE, Sound, ffmpeg, hear, number_of, numbers, times, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
B_FRAMES = st.sampled_from([0, 3])
SUFFIXES = st.sampled_from(["mp4", "mkv"])


def x264(b_frames):
    return {"crf": "8", "preset": "veryfast", "g": "10", "bf": str(b_frames), "b_strategy": "0"}


def shown(path):
    """The number and the time of each frame."""
    timed = "-fps_mode passthrough -enc_time_base 1/1000"
    ffmpeg(f"-i {path} -an {timed} -f framecrc times -an {timed} -pix_fmt rgb24 -f rawvideo rgb")
    stamps = np.array(re.findall(r"(?m)^0, +-?\d+, +(-?\d+)", Path("times").read_text()), int) / 1000
    return [number_of(rgb) for rgb in np.fromfile("rgb", np.uint8).reshape(-1, 48, 64, 3)], stamps - stamps[0]


def beep_by_count(path):
    """As players of MP4 hear it: they play one sample after another, whatever the packets' times."""
    with av.open(path) as container:
        first = container.streams.audio[0].start_time * container.streams.audio[0].time_base
        first -= container.streams.video[0].start_time * container.streams.video[0].time_base
    samples = np.frombuffer(ffmpeg(f"-i {path} -ac 1 -ar 8000 -f f32le -"), np.float32)
    return float(first) + np.argmax(abs(samples) > 0.2) / 8000


def without_packets(source, target, is_dropped):
    with av.open(source) as reader, av.open(target, "w") as writer:
        streams = [writer.add_stream_from_template(stream, opaque=True) for stream in reader.streams]
        for packet in reader.demux():
            if packet.size and not is_dropped(packet):
                packet.stream = streams[packet.stream_index]
                writer.mux(packet)


@settings(max_examples=10)
@given(
    gaps=st.lists(st.sampled_from([17, 40, 40, 41, 250, 3000, 9000]), min_size=12, max_size=25),
    source=st.sampled_from(["in.mkv", "in.ts", "in.flv"]),
    b_frames=B_FRAMES,
    suffix=SUFFIXES,
)
def test_an_uneven_rate_is_shown_as_ffmpeg_shows_it(gaps, source, b_frames, suffix):
    stamps = [Fraction(stamp, 1000) for stamp in accumulate(gaps, initial=20_000)]
    write_clip(source, len(stamps), times=stamps, options=x264(b_frames))
    assert enhance(source, f"out.{suffix}", overwrite=True).damage is None
    order, seen = shown(f"out.{suffix}")
    assert order == list(range(len(stamps))) and seen == pytest.approx(
        np.cumsum([0, *gaps]) / 1000, abs=0.002
    )


@settings(max_examples=12)
@given(at=st.integers(11, 30), pause=st.sampled_from([2, 12, 17, 45]), b_frames=B_FRAMES, suffix=SUFFIXES)
def test_a_pause_in_a_broadcast_keeps_spacing_and_sync(at, pause, b_frames, suffix):
    stamps = [1 + Fraction(index, RATE) + pause * (index >= at) for index in range(60)]
    sounds = [Sound(beep_at=pause + 2, rate=16000)]
    write_clip("whole.ts", 60, times=stamps, sounds=sounds, options=x264(b_frames))
    with av.open("whole.ts") as whole:
        stop = (whole.streams.video[0].start_time / 90_000) + at / RATE

    def is_in_pause(packet):
        return packet.stream.type == "audio" and 0 < packet.pts / 90_000 - stop < pause

    without_packets("whole.ts", "in.ts", is_in_pause)
    output = f"out.{suffix}"
    assert enhance("in.ts", output, overwrite=True).damage is None
    order, seen = shown(output)
    steps = np.diff(seen)
    assert order == list(range(60)) and np.delete(steps, at - 1) == pytest.approx(1 / RATE, abs=0.002)
    assert steps[at - 1] > 0.03 and hear(output)[0] == pytest.approx(seen[50], abs=0.03)
    assert suffix != "mp4" or beep_by_count(output) == pytest.approx(seen[50], abs=0.05)


@settings(max_examples=12)
@given(
    parts=st.lists(st.sampled_from([1, 2, 700, 90_000]), min_size=2, max_size=4),
    b_frames=B_FRAMES,
    suffix=SUFFIXES,
)
def test_any_joined_recordings_keep_spacing_and_sync(parts, b_frames, suffix):
    pieces = []
    for order, start in enumerate(parts, 1):
        sounds = [Sound(beep_at=1 if order == len(parts) else 9, rate=16000)]
        stamps = [start + Fraction(index, RATE) for index in range(50)]
        write_clip("part.ts", 50, times=stamps, sounds=sounds, options=x264(b_frames))
        pieces.append(Path("part.ts").read_bytes())
    Path("in.ts").write_bytes(b"".join(pieces))
    enhance("in.ts", output := f"out.{suffix}", overwrite=True)
    order, seen = shown(output)
    steps = np.diff(seen, append=seen[-1] + 0.1).reshape(-1, 50)
    assert order == [*range(50)] * len(parts) and steps[:, :-1] == pytest.approx(1 / RATE, abs=0.002)
    assert steps[:, -1].min() > 0.03 and steps[:, -1].max() < 0.5
    assert hear(output)[0] == pytest.approx(seen[-25], abs=0.04)
    assert suffix != "mp4" or beep_by_count(output) == pytest.approx(seen[-25], abs=0.05)


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("step", [15, 300])
def test_a_time_lapse_broadcast_stays_slow(step, b_frames):
    stamps = [step * index for index in range(3, 18)]
    write_clip("in.ts", 15, times=stamps, options=x264(b_frames))
    enhance("in.ts", "out.mp4")
    assert times("out.mp4") == pytest.approx(step * np.arange(15))


def edit(path, spans):
    """Gives each track of an MP4 an edit list that shows these spans of frames. Its index must come last."""
    data = bytearray(Path(path).read_bytes())
    for at in reversed([found.start() for found in re.finditer(b"elst", data)]):
        clock = data.index(b"mdhd", at)
        (scale,), (first,) = (
            struct.unpack_from(">I", data, clock + 16),
            struct.unpack_from(">i", data, at + 16),
        )
        entries = [
            ((end - start) * 1000 // RATE, first + start * scale // RATE, 1 << 16) for start, end in spans
        ]
        data[at + 8 : at + 24] = struct.pack(f">{1 + 3 * len(spans)}I", len(spans), *np.ravel(entries))
        for box in (b"elst", b"edts", b"trak", b"moov"):
            size = data.rindex(box, 0, at + 4) - 4
            struct.pack_into(">I", data, size, int.from_bytes(data[size : size + 4]) + 12 * (len(spans) - 1))
        length = sum(entry[0] for entry in entries)
        struct.pack_into(">I", data, data.rindex(b"tkhd", 0, at) + 24, length)
        struct.pack_into(">I", data, data.rindex(b"mvhd", 0, at) + 20, length)
    Path(path).write_bytes(data)


@settings(max_examples=12)
@given(cuts=st.sets(st.integers(0, 28), min_size=1, max_size=7), b_frames=B_FRAMES, suffix=SUFFIXES)
@example(cuts={0, 3, 25}, b_frames=3, suffix="mp4")
def test_an_edited_mp4_shows_the_frames_that_ffmpeg_does_with_no_hitch(cuts, b_frames, suffix):
    edges = [*(3 * cut for cut in sorted(cuts)[not len(cuts) % 2 :]), 100]
    write_clip("in.mp4", 100, sounds=[Sound(beep_at=95 / RATE)], options=x264(b_frames))
    edit("in.mp4", spans := list(zip(edges[::2], edges[1::2], strict=True)))
    output = f"out.{suffix}"
    assert enhance("in.mp4", output, overwrite=True).damage is None
    order, seen = shown(output)
    ffmpeg("-i in.mp4 -an -vf setpts=N/25/TB -fps_mode passthrough -c:v ffv1 theirs.mkv")
    assert order == numbers("theirs.mkv") == [index for span in spans for index in range(*span)]
    assert seen == pytest.approx(np.arange(len(order)) / RATE, abs=0.002)
    assert hear(output) == pytest.approx((seen[-5], len(order) / RATE), abs=0.05)
    assert suffix != "mp4" or beep_by_count(output) == pytest.approx(seen[-5], abs=0.05)


@settings(max_examples=8)
@given(
    formats=st.lists(
        st.tuples(st.sampled_from([44100, 48000, 22050]), st.sampled_from(["mono", "stereo", "5.1"])),
        min_size=2,
        max_size=3,
        unique=True,
    ),
    suffix=SUFFIXES,
)
def test_sound_that_changes_its_format_decodes_throughout(formats, suffix):
    pieces = []
    for order, (rate, layout) in enumerate(formats, 1):
        sounds = [Sound(beep_at=0.4 if order == len(formats) else 9, rate=rate, layout=layout)]
        write_clip("part.ts", 25, times=[order + Fraction(i, RATE) for i in range(25)], sounds=sounds)
        pieces.append(Path("part.ts").read_bytes())
    Path("in.ts").write_bytes(b"".join(pieces))
    enhance("in.ts", output := f"out.{suffix}", overwrite=True)
    assert numbers(output) == [*range(25)] * len(formats)
    assert beep_by_count(output) == pytest.approx(times(output)[-15], abs=0.06)
