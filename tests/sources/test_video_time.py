"""Every frame comes out at its own time, with its sound."""

from fractions import Fraction
from itertools import accumulate
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from streamer import UsageError, enhance
from tests.support.clips import MILLISECOND, Sound, contents, hear, numbers, pictures, times, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
SUFFIXES = ["mp4", "mov", "mkv", "webm", "ts"]


def remux(source, target, change=lambda packets: packets):
    with av.open(source) as reader, av.open(target, "w") as writer:
        streams = [writer.add_stream_from_template(stream, opaque=True) for stream in reader.streams]
        for packet in change([packet for packet in reader.demux() if packet.size]):
            packet.stream = streams[packet.stream_index]
            writer.mux(packet)


@settings(max_examples=40)
@given(
    gaps=st.lists(st.sampled_from([2, 17, 33, 40, 41, 250, 3000]), max_size=30),
    start=st.sampled_from([0, 7, 10_000, 37_489_000]),
    source=st.sampled_from(["in.mkv", "in.ts"]),
    suffix=st.sampled_from(SUFFIXES),
)
def test_any_timestamps_are_kept(gaps, start, source, suffix):
    assume(len(gaps) > 10 or "ts" not in source + suffix)  # a shorter one is too small to be recognised
    stamps = list(accumulate(gaps, initial=start))
    write_clip(source, len(stamps), times=[stamp * MILLISECOND for stamp in stamps])
    enhance(source, f"out.{suffix}", overwrite=True)
    assert numbers(f"out.{suffix}") == list(range(len(stamps)))
    assert times(f"out.{suffix}") == pytest.approx((np.array(stamps) - start) / 1000, abs=0.001)


def test_film_rate_stays_exact_to_the_last_frames_end():
    tick = Fraction(1001, 24000)
    write_clip("in.mov", 61, times=[index * tick for index in range(61)], time_base=Fraction(1, 24000))
    enhance("in.mov", "out.mp4")
    assert [frame.pts * frame.time_base for frame in pictures("out.mp4")] == [i * tick for i in range(61)]
    with av.open("out.mp4") as container:
        assert container.duration / 1e6 == pytest.approx(61 * tick, abs=0.003)


def test_an_edit_list_hides_the_same_frames_and_sound():
    write_clip("in.mp4", 40, times=[Fraction(i - 5, 25) for i in range(40)], sounds=[Sound(beep_at=0.7)])
    enhance("in.mp4", "out.mp4")
    assert numbers("out.mp4") == numbers("in.mp4") == list(range(5, 40))
    assert hear("out.mp4")[0] == pytest.approx(0.5, abs=0.005)


def test_a_negative_start_loses_nothing():
    stamps, options = [Fraction(i - 5, 25) for i in range(20)], {"avoid_negative_ts": "disabled"}
    write_clip("in.ts", 20, times=stamps, container_options=options | {"mpegts_copyts": "1"})
    assert pictures("in.ts")[0].time < 0
    enhance("in.ts", "out.mp4")
    assert numbers("out.mp4") == list(range(20))


@pytest.mark.parametrize("source", ["in.h264", "in.avi"])
def test_streams_without_presentation_times_follow_their_rate(source):
    write_clip(source, 30, time_base=Fraction(1, 25))
    enhance(source, "out.mp4")
    assert numbers("out.mp4") == list(range(30))
    assert times("out.mp4") == pytest.approx(np.arange(30) / 25, abs=0.001)


def test_a_browser_recording_with_repeated_times_and_no_duration():
    def repeat_times(packets):
        for packet in packets:
            packet.pts = packet.dts = packet.pts // 120 * 120
            yield packet

    write_clip("even.webm", 12, codec="libvpx-vp9")
    remux("even.webm", "in.webm", repeat_times)
    remuxed = Path("in.webm").read_bytes()
    duration = remuxed.index(b"\x44\x89\x88")
    Path("in.webm").write_bytes(remuxed[:duration] + b"\xec\x89" + remuxed[duration + 2 :])  # now a Void
    with av.open("in.webm") as container:
        assert container.duration is None
    assert enhance("in.webm", "out.mkv").damage is None
    assert numbers("out.mkv") == list(range(12))
    assert times("out.mkv") == pytest.approx(times("in.webm"), abs=0.0021)


def test_a_start_in_mid_gop_is_no_damage_and_keeps_sync():
    write_clip("whole.ts", 40, sounds=[Sound(beep_at=1.0)])
    whole = Path("whole.ts").read_bytes()
    with av.open("whole.ts") as container:
        cut = [packet.pos for packet in container.demux(video=0)][4]
    Path("in.ts").write_bytes(whole[: 3 * 188] + whole[cut:])  # the first three hold the tables
    assert enhance("in.ts", "out.mp4").damage is None
    assert numbers("out.mp4") == list(range(10, 40))
    assert hear("out.mp4")[0] == pytest.approx(0.6, abs=0.005)


@pytest.mark.parametrize("second_start", [1, 500])
def test_joined_recordings_play_one_after_the_other(second_start):
    write_clip("a.ts", 50, times=[1 + Fraction(i, 25) for i in range(50)], sounds=[Sound(beep_at=9)])
    write_clip("b.ts", 50, times=[second_start + Fraction(i, 25) for i in range(50)], sounds=[Sound()])
    Path("in.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    enhance("in.ts", "out.mp4")
    assert numbers("out.mp4") == [*range(50), *range(50)]
    assert times("out.mp4")[-1] == pytest.approx(99 / 25, abs=0.1)
    assert hear("out.mp4")[0] == pytest.approx(times("out.mp4")[50] + 0.5, abs=0.045)


def test_a_broadcast_whose_picture_drops_out_stays_with_its_sound():
    stamps = [Fraction(i, 25) + 15 * (i >= 20) for i in range(40)]
    write_clip("in.ts", 40, times=stamps, sounds=[Sound(beep_at=16, rate=8000)])
    enhance("in.ts", "out.mp4")
    assert times("out.mp4") == pytest.approx(stamps, abs=0.001)
    assert hear("out.mp4")[0] == pytest.approx(16, abs=0.01)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("source", "codec"), [("in.mp4", "aac"), ("in.ts", "aac"), ("in.mkv", "flac")])
def test_start_and_duration_cut_sound_and_picture_together(source, codec, suffix):
    write_clip(source, 100, sounds=[Sound(codec, beep_at=2.5)])
    enhance(source, f"out.{suffix}", start=2.19, duration=1)
    first = numbers(f"out.{suffix}")[0]
    assert first == 55
    assert numbers(f"out.{suffix}") == list(range(first, first + 25))
    beep, end = hear(f"out.{suffix}")
    assert beep == pytest.approx(2.5 - first / 25, abs=0.01)
    assert end == pytest.approx(1, abs=0.1)


def test_a_cut_inside_a_long_frame_opens_with_that_frame():
    write_clip("in.mkv", 3, times=[0, 1, 5])
    enhance("in.mkv", "out.mp4", start="0:03")
    assert numbers("out.mp4") == [1, 2]
    assert times("out.mp4") == pytest.approx([0, 2])


def test_a_start_past_the_end_is_refused(here):
    write_clip("in.mp4", sounds=[Sound()])
    with pytest.raises(UsageError, match="no frames"):
        enhance("in.mp4", "out.mp4", start=60)
    assert list(contents(here)) == ["in.mp4"]


@pytest.mark.parametrize("source", ["in.mp4", "in.mkv"])
def test_a_truncated_file_yields_its_good_frames_and_says_so(source, caplog):
    options = {"movflags": "faststart"} if source == "in.mp4" else {}
    noise = np.random.default_rng(0).integers(0, 256, (100, 48, 64, 3), np.uint8)
    write_clip(source, noise, sounds=[Sound()], container_options=options)
    whole = Path(source).read_bytes()
    Path(source).write_bytes(whole[: len(whole) // 2])
    summary = enhance(source, "out.mp4")
    assert 40 < len(pictures(source)) <= summary.frames == len(pictures("out.mp4")) < 60
    assert summary.damage and "damaged" in caplog.text


def test_work_goes_on_past_damage_in_the_middle():
    write_clip("in.mp4", 50)
    with av.open("in.mp4") as container:
        victim = list(container.demux())[15]
    with Path("in.mp4").open("rb+") as file:
        file.seek(victim.pos)
        file.write(b"\xff" * victim.size)
    assert enhance("in.mp4", "out.mp4").damage
    assert numbers("out.mp4")[-30:] == list(range(20, 50))
    assert times("out.mp4")[-1] == pytest.approx(49 / 25)


@pytest.mark.parametrize("source", ["in.mp4", "in.mkv"])
def test_a_late_cut_is_exact_whatever_state_the_early_part_is_in(source):
    stamps = [Fraction(index, 2) for index in range(120)]
    write_clip(source, 120, times=stamps, sounds=[Sound(beep_at=51, rate=8000)])
    with av.open(source) as container:
        ruined = [
            packet.pos
            for packet in container.demux(video=0)
            if 15 < (packet.pts or 0) * packet.time_base < 20
        ]
    with Path(source).open("rb+") as file:
        file.seek(ruined[0] - 8)
        file.write(b"\xff" * (ruined[-1] - ruined[0]))
    assert enhance(source, "out.mp4", start=50).damage is None
    assert numbers("out.mp4") == list(range(100, 120)) and hear("out.mp4")[0] == pytest.approx(1, abs=0.01)
