"""The location, the timecode, chapters, a hidden border and the places of speakers reach the output."""

import json
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from streamer import enhance
from streamer.media.timecode import moved
from tests.support.clips import corners, ffmpeg, pictures, quadrants, rgb_of, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
NTSC = Fraction(30000, 1001)


def probed(path):
    command = [
        "ffprobe",
        "-v",
        "error",
        "-of",
        "json",
        "-show_format",
        "-show_streams",
        "-show_chapters",
        path,
    ]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
@pytest.mark.parametrize("key", ["location", "com.apple.quicktime.location.ISO6709"])
def test_the_location_is_kept_unless_that_is_turned_off(key, suffix):
    write_clip("plain.mp4")
    ffmpeg(
        f"-i plain.mp4 -c copy -movflags use_metadata_tags -metadata {key}=+48.8577+002.2950+035.000/ in.mov"
    )
    enhance("in.mov", f"with.{suffix}"), enhance("in.mov", f"without.{suffix}", location=False)
    assert ["+48.857" in str(probed(f"{name}.{suffix}")) for name in ("with", "without")] == [True, False]


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
@pytest.mark.parametrize(("start", "wanted"), [(0, "01:00:00:20"), (0.39, "01:00:01:05")])
def test_the_timecode_names_the_first_frame(suffix, start, wanted):
    write_clip("plain.mkv", 20, subtitles=("subrip", [(0.4, 0.6, "a")]))
    ffmpeg("-i plain.mkv -map 0 -c:v copy -c:s mov_text -timecode 01:00:00:20 in.mov")
    assert enhance("in.mov", f"out.{suffix}", start=start).omissions == []
    tags = probed(f"out.{suffix}")["streams"][0]["tags"]
    assert tags.get("timecode", tags.get("TIMECODE")) == wanted


@pytest.mark.parametrize(
    ("timecode", "frames", "rate", "wanted"),
    [
        ("00:00:59;29", 1, NTSC, "00:01:00;02"),
        ("00:09:59;29", 1, NTSC, "00:10:00;00"),
        ("00:00:00;00", 107_892, NTSC, "01:00:00;00"),
        ("23:59:59:29", 1, NTSC, "00:00:00:00"),
        ("01:00:00:15", 0, Fraction(10), "01:00:00:05"),
        ("soon", 0, NTSC, None),
    ],
)
def test_timecodes_count_as_smpte_has_it(timecode, frames, rate, wanted):
    assert moved(timecode, NTSC, frames / NTSC, rate) == wanted


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv"])
def test_a_late_first_chapter_starts_when_it_did(suffix):
    chapter = {
        "id": 1,
        "start": 800,
        "end": 1400,
        "time_base": Fraction(1, 1000),
        "metadata": {"title": "One"},
    }
    write_clip("in.mkv", 40, prepare=lambda container, _: container.set_chapters([chapter]))
    enhance("in.mkv", f"out.{suffix}")
    last = probed(f"out.{suffix}")["chapters"][-1]
    assert (last["tags"]["title"], float(last["start_time"])) == ("One", 0.8)


def test_a_border_that_the_container_hides_stays_hidden():
    bordered = np.pad(quadrants((48, 32)), [(4, 12), (12, 4), (0, 0)], constant_values=255)
    data = bytearray(Path(write_clip("in.mov", [bordered] * 3)).read_bytes())
    at = data.rindex(b"avcC") - 4
    data[at:at] = np.array([40, int.from_bytes(b"clap"), 48, 1, 32, 1, 4, 1, -4, 1], ">i4").tobytes()
    for box in (b"avc1", b"stsd", b"stbl", b"minf", b"mdia", b"trak", b"moov"):
        size = slice(data.rindex(box, 0, at) - 4, data.rindex(box, 0, at))
        data[size] = (int.from_bytes(data[size]) + 40).to_bytes(4)
    Path("in.mov").write_bytes(data)
    enhance("in.mov", "out.mp4")
    rgb = rgb_of(pictures("out.mp4")[0])
    assert rgb.shape == (32, 48, 3) and rgb.min(axis=2).max() < 150
    assert abs(corners(rgb) - corners(quadrants())).max() < 8


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
@pytest.mark.parametrize(
    ("layout", "channel"), [("quad", "BL"), ("quad(side)", "SL"), ("6.1", "SL"), ("5.1", "BL")]
)
def test_sound_on_the_left_stays_on_the_left(layout, channel, suffix):
    write_clip("plain.mp4")
    ffmpeg(f"-i plain.mp4 -f lavfi -i sine=d=0.4 -af 'pan={layout}|{channel}=0.9*c0' -c:a flac in.mkv")
    enhance("in.mkv", f"out.{suffix}")
    resampler = av.AudioResampler("fltp", "stereo")
    with av.open(f"out.{suffix}") as container:
        sound = [
            each.to_ndarray() for chunk in container.decode(audio=0) for each in resampler.resample(chunk)
        ]
    left, right = np.hstack(sound).std(axis=1)
    assert left > 0.01 and left > 10 * right
