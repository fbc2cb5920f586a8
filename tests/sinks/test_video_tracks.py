"""Sound, subtitles, chapters and tags are copied, converted, or named as left out."""

from fractions import Fraction
from pathlib import Path

import av
import pytest

from streamer import enhance
from tests.support.clips import MILLISECOND, Sound, ffmpeg, hear, pictures, read_subtitles, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
LINES = [(0.2, 0.8, "Où ça ?"), (1.4, 2.6, "Ici"), (3.2, 3.6, "Là")]
CREATED = "2024-02-09T20:23:48.000000Z"


def sound_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


def add_chapters_and_tags(container, _):
    container.metadata.update(title="Nuit d'été", creation_time=CREATED)
    container.set_chapters(
        [
            {
                "id": i + 1,
                "start": i * 2000,
                "end": (i + 1) * 2000,
                "time_base": MILLISECOND,
                "metadata": tags,
            }
            for i, tags in enumerate([{"title": "Dusk"}, {"title": "Dawn"}])
        ]
    )


def chapters(path):
    with av.open(path) as container:
        return [(float(c["start"] * c["time_base"]), c["metadata"]["title"]) for c in container.chapters()]


@pytest.mark.parametrize(
    ("suffix", "codecs"),
    [
        ("mp4", ["aac", "aac", "aac", "aac"]),
        ("mov", ["aac", "aac", "aac", "ac3"]),
        ("mkv", ["aac", "aac", "opus", "ac3"]),
        ("webm", ["opus", "opus", "opus", "opus"]),
        ("ts", ["aac", "aac", "opus", "ac3"]),
    ],
)
def test_every_sound_track_keeps_its_language_and_timing(suffix, codecs):
    sounds = [
        Sound("aac", "eng", 0.3),
        Sound("pcm_alaw", "jpn", 0.6, rate=8000),
        Sound("libopus", "spa", 0.9),
        Sound("ac3", "ita", 1.2, layout="5.1(side)"),
    ]
    write_clip("in.nut", 50, sounds=sounds)
    enhance("in.nut", f"out.{suffix}")
    with av.open(f"out.{suffix}") as container:
        tracks = container.streams.audio
        assert [track.codec.canonical_name for track in tracks] == codecs
        assert [track.language for track in tracks] == [sound.language for sound in sounds]
        assert tracks[3].channels == 6
    for index in range(len(sounds)):
        beep, end = hear(f"out.{suffix}", index)
        assert beep == pytest.approx(hear("in.nut", index)[0], abs=0.01)
        assert end == pytest.approx(2, abs=0.06)


def test_sound_that_fits_is_copied_bit_for_bit():
    write_clip("in.mp4", 30, sounds=[Sound()])
    enhance("in.mp4", "out.mp4")
    assert sound_packets("out.mp4") == sound_packets("in.mp4")
    assert hear("out.mp4")[0] == pytest.approx(hear("in.mp4")[0], abs=0.001)


def test_a_broadcast_that_changes_its_channels_stays_one_track():
    write_clip("a.ts", 25, sounds=[Sound("ac3", beep_at=9, layout="stereo")])
    write_clip("b.ts", 25, sounds=[Sound("ac3", layout="5.1(side)")])
    Path("in.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    enhance("in.ts", "out.mp4")
    assert hear("out.mp4") == pytest.approx((1.5, 2), abs=0.08)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
@pytest.mark.parametrize(
    ("source", "codec"), [("in.mkv", "subrip"), ("in.mkv", "ass"), ("in.mp4", "mov_text")]
)
def test_subtitles_chapters_and_tags_cross_containers(source, codec, suffix):
    write_clip(source, 100, subtitles=(codec, LINES), prepare=add_chapters_and_tags)
    assert enhance(source, f"out.{suffix}").omissions == []
    assert read_subtitles(f"out.{suffix}") == LINES
    assert chapters(f"out.{suffix}") == [(0, "Dusk"), (2, "Dawn")]
    with av.open(f"out.{suffix}") as container:
        assert container.streams.subtitles[0].language in ("fra", "fre")
        assert (container.metadata["title"], container.metadata["creation_time"]) == ("Nuit d'été", CREATED)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_cut_moves_subtitles_and_chapters(output):
    write_clip("in.mkv", 100, subtitles=("subrip", LINES), prepare=add_chapters_and_tags)
    enhance("in.mkv", output, start=1.6, duration=1.8)
    assert read_subtitles(output) == [(0, 1, "Ici"), (1.6, 1.8, "Là")]
    assert chapters(output) == [(0, "Dusk"), (0.4, "Dawn")]


def test_cues_that_overlap_are_both_shown_in_mp4():
    write_clip("in.mkv", 150, subtitles=("ass", [(0, 5, "Sign"), (1, 2.5, "Hello"), (5, 5.5, "Bye")]))
    enhance("in.mkv", "out.mp4")
    shown = [(0, 1, "Sign"), (1, 2.5, "Sign\nHello"), (2.5, 5, "Sign"), (5, 5.5, "Bye")]
    assert read_subtitles("out.mp4") == shown


def test_adding_subtitles_to_mp4_changes_nothing_else():
    def prepare(container, video):
        video.set_display_rotation(90)
        video.codec_context.sample_aspect_ratio = Fraction(2)

    sounds, tags = [Sound(language="eng")], {"colorspace": 1, "color_range": 2}
    write_clip("in.mp4", 100, subtitles=("mov_text", LINES), sounds=sounds, tags=tags, prepare=prepare)
    enhance("in.mp4", "out.mp4", codec="hevc")
    first = pictures("out.mp4")[0]
    assert (first.time, first.rotation, first.colorspace, first.color_range) == (0, 90, 1, 2)
    assert sound_packets("out.mp4") == sound_packets("in.mp4")
    assert hear("out.mp4") == pytest.approx(hear("in.mp4"), abs=0.001)
    with av.open("out.mp4") as container:
        video, sound, _ = container.streams
        assert (video.codec_tag, video.sample_aspect_ratio, sound.language) == ("hvc1", 2, "eng")


def test_fonts_stay_with_their_subtitles():
    def add_font(container, _):
        container.add_attachment("a.ttf", "font/ttf", b"glyphs")

    write_clip("in.mkv", subtitles=("ass", LINES[:1]), prepare=add_font)
    enhance("in.mkv", "out.mkv")
    with av.open("out.mkv") as container:
        assert [(font.name, font.data) for font in container.streams.attachments] == [("a.ttf", b"glyphs")]
    assert "a.ttf" in enhance("in.mkv", "out.mp4").omissions[0]


def test_omissions_are_named_before_the_first_frame(stand_in, caplog):
    logged = []
    stand_in.on_frame = lambda frame: logged.append(caplog.text)
    write_clip("in.mkv", 100, subtitles=("subrip", LINES), prepare=add_chapters_and_tags)
    summary = enhance("in.mkv", "out.ts")
    assert len(summary.omissions) == 3
    assert all(word in logged[0] for word in ("subtitle, subrip, fra", "chapters", "creation time"))


def test_sound_with_packets_shorter_than_a_millisecond_keeps_its_length():
    ffmpeg("-f lavfi -i color=s=64x48:d=2 -f lavfi -i sine=d=2 -c:a truehd -strict -2 in.mkv")
    enhance("in.mkv", "out.mkv")
    assert hear("out.mkv")[1] == pytest.approx(2, abs=0.01)
