"""Shape and colour: the output is displayed as the input was."""

import itertools
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamer import StreamerError, UsageError, enhance
from streamer.media.formats import HLG, PQ, VideoFormat
from streamer.media.frame import BT601, BT709, Colour, Frame
from streamer.sinks.fitting import Fitter
from tests.support.clips import LIFT, corners, numbers, pictures, quadrants, rgb_of, write_clip

pytestmark = pytest.mark.usefixtures("stand_in", "here")
LOSSLESS = {"crf": 0, "preset": "ultrafast"}
PIXEL_FORMATS = [
    *("yuv420p", "yuv422p", "yuv444p", "yuv440p", "yuv411p", "yuva420p", "nv12", "yuyv422"),
    *("yuv420p10le", "yuv422p10le", "yuv444p12le", "yuv420p16be", "rgb24", "bgra", "gbrp10le", "rgb48le"),
]


def displayed(path):
    """The first frame, turned by its display matrix: stored (x, y) goes to (ax + cy, bx + dy)."""
    picture = pictures(path)[0]
    rgb, side_data = rgb_of(picture), picture.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return rgb
    a, b, _, c, d = np.frombuffer(bytes(side_data), np.int32)[:5] >> 16
    y, x = np.indices(rgb.shape[:2])
    across, down = a * x + c * y, b * x + d * y
    shown = np.zeros((np.ptp(down) + 1, np.ptp(across) + 1, 3), np.uint8)
    shown[down - down.min(), across - across.min()] = rgb
    return shown


def aspect(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        return stream.width * (stream.sample_aspect_ratio or 1) / Fraction(stream.height)


def flat(luma, pix_fmt="yuv420p10le"):
    """A grey picture with these 10-bit luma codes."""
    chroma = np.full((luma.shape[0] // 2, luma.shape[1] // 2), 512, np.uint16)
    return av.VideoFrame.from_dlpack((luma.astype(np.uint16), chroma, chroma), pix_fmt)


@settings(max_examples=60)
@given(st.integers(48, 99), st.integers(48, 99), st.sampled_from(PIXEL_FORMATS), st.booleans())
def test_any_size_and_pixel_format_keeps_its_colours(width, height, pix_fmt, compare):
    write_clip("in.nut", [quadrants((width, height))] * 2, codec="rawvideo", pix_fmt=pix_fmt)
    enhance("in.nut", "out.mp4", overwrite=True, compare=compare, **LOSSLESS)
    for half in np.hsplit(displayed("out.mp4"), 1 + compare):
        assert half.shape[:2] == (height + height % 2, width + width % 2)
        assert abs(corners(half) - corners(quadrants())).max() <= 4


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (5, 1), (2, 3), (4, 1)])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p", "yuv444p"])
def test_the_smallest_frames(size, pix_fmt):
    write_clip("in.nut", [np.full((*size[::-1], 3), 90, np.uint8)], codec="rawvideo", pix_fmt=pix_fmt)
    enhance("in.nut", "out.mp4", **LOSSLESS)
    assert abs(displayed("out.mp4").astype(int) - 90).max() <= 2


@pytest.mark.parametrize("pix_fmt", ["gray", "gray10le", "gray16be", "pal8"])
def test_grey_and_palette_video(pix_fmt):
    levels = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    palette = np.array([(255, level, level, level) for level in range(256)], np.uint8)
    frame = (
        av.VideoFrame.from_ndarray((levels, palette), "pal8")
        if pix_fmt == "pal8"
        else np.dstack([levels] * 3)
    )
    write_clip("in.nut", [frame], codec="rawvideo", pix_fmt=pix_fmt)
    enhance("in.nut", "out.mp4", **LOSSLESS)
    assert abs(displayed("out.mp4").astype(int) - levels[..., None]).max() <= 2


@pytest.mark.parametrize(("degrees", "mirrored"), list(itertools.product([0, 90, 180, 270], [False, True])))
def test_rotation_and_mirroring_survive_every_container_and_comparison(degrees, mirrored, stand_in):
    write_clip(
        "in.mp4", [quadrants()], prepare=lambda _, video: video.set_display_rotation(degrees, mirrored)
    )
    wanted = displayed("in.mp4")
    for output in ("out.mp4", "out.mov", "out.mkv", "out.webm", "out.ts"):
        enhance("in.mp4", output)
        assert displayed(output).shape == wanted.shape
        assert abs(corners(displayed(output)) - corners(wanted)).max() <= 10
    stand_in.strength = 1
    enhance("in.mp4", "both.mp4", compare=True, **LOSSLESS)
    before, after = np.hsplit(displayed("both.mp4"), 2)
    assert np.array_equal(corners(before), corners(wanted))
    assert corners(after) - corners(before) == pytest.approx(np.full((2, 2, 3), LIFT * 255 / 219), abs=2)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.webm", "out.ts"])
@pytest.mark.parametrize("pixel_aspect", [Fraction(2), Fraction(3, 4)])
def test_non_square_pixels_keep_the_shape(output, pixel_aspect):
    write_clip("in.mp4", tags={"sample_aspect_ratio": pixel_aspect})
    enhance("in.mp4", output)
    assert aspect(output) == aspect("in.mp4") == Fraction(4, 3) * pixel_aspect


def test_turning_the_pixels_turns_their_shape_too():
    tags = {"sample_aspect_ratio": Fraction(2)}
    write_clip("in.mp4", tags=tags, prepare=lambda _, video: video.set_display_rotation(90))
    enhance("in.mp4", "out.ts")
    assert aspect("out.ts") == Fraction(3, 8)


def test_interlaced_video_loses_its_combing_and_no_frame():
    frames = np.full((8, 64, 128, 3), 30, np.uint8)
    for field in range(16):
        frames[field // 2, field % 2 :: 2, 6 * field : 6 * field + 20] = 220
    write_clip("in.mkv", frames, options={"crf": "5", "x264-params": "tff=1"})
    enhance("in.mkv", "out.mp4", **LOSSLESS)
    before, after = (
        np.stack([rgb_of(p) for p in pictures(path)]).astype(int) for path in ("in.mkv", "out.mp4")
    )
    assert len(after) == 8 and not pictures("out.mp4")[0].interlaced_frame
    assert abs(np.diff(after, axis=1)).mean() < 0.1 * abs(np.diff(before, axis=1)).mean()
    assert min(abs(after - before)[:, field::2].max() for field in (0, 1)) <= 2  # one field is kept as it was


def test_a_change_of_size_and_colour_is_fitted_without_distortion():
    write_clip("a.h264", [quadrants((128, 64))] * 3, tags={"colorspace": 6})
    write_clip("b.h264", [quadrants((32, 32))] * 3, tags={"colorspace": 1, "color_range": 2})
    Path("in.h264").write_bytes(Path("a.h264").read_bytes() + Path("b.h264").read_bytes())
    enhance("in.h264", "out.mp4", **LOSSLESS)
    frames = [rgb_of(picture) for picture in pictures("out.mp4")]
    assert [frame.shape for frame in frames] == [(64, 128, 3)] * 6
    assert frames[-1][:, :28].max() == frames[-1][:, 100:].max() == 0
    assert abs(corners(frames[-1][:, 32:96]) - corners(quadrants())).max() <= 4


def test_cover_art_is_not_the_video(caplog):
    with av.open("in.mkv", "w") as container, av.open(write_clip("plain.mkv")) as plain:
        stream = container.add_stream_from_template(plain.streams.video[0], opaque=True)
        write_clip("cover.png", [quadrants((200, 200))], codec="png", pix_fmt="rgb24")
        container.add_attachment("cover.png", "image/png", Path("cover.png").read_bytes())
        for packet in list(plain.demux())[:-1]:
            packet.stream = stream
            container.mux(packet)
    enhance("in.mkv", "out.mp4")
    assert numbers("out.mp4") == list(range(10))
    assert "cover art" in caplog.text


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.ts"])
@pytest.mark.parametrize(("matrix", "color_range"), [(1, 1), (1, 2), (6, 1), (5, 2), (2, 1)])
def test_crf_0_keeps_every_pixel_and_tag(matrix, color_range, output):
    tags = {"colorspace": matrix, "color_range": color_range, "color_primaries": 12, "color_trc": 13}
    write_clip("in.mp4", np.random.default_rng(0).integers(0, 256, (3, 48, 64, 3), np.uint8), tags=tags)
    enhance("in.mp4", output, crf=0)
    for before, after in zip(pictures("in.mp4"), pictures(output), strict=True):
        assert np.array_equal(before.to_ndarray(), after.to_ndarray())
        assert {name: getattr(after, name) for name in tags} == tags


@pytest.mark.parametrize(("size", "matrix"), [((720, 576), BT601), ((1280, 720), BT709)])
def test_untagged_video_is_read_by_its_size(size, matrix, stand_in):
    seen = []
    stand_in.on_frame = seen.append
    write_clip("in.mp4", [quadrants(size)])
    enhance("in.mp4", "out.mp4", compare=True, preset="ultrafast")
    assert seen[0].colour.matrix == matrix
    # Side by side, the small one has grown to a size at which players would guess wrong.
    assert pictures("out.mp4")[0].colorspace == (BT601 if matrix == BT601 else 2)


def test_ten_bits_reach_the_enhancer(stand_in):
    seen, ramp = [], np.tile(np.arange(64, 128), (16, 1))
    stand_in.on_frame = seen.append
    write_clip("in.mkv", [flat(ramp)], codec="ffv1", pix_fmt="yuv420p10le")
    enhance("in.mkv", "out.mp4")
    assert np.array_equal(seen[0].planes[0], ramp)
    assert seen[0].source_bits == seen[0].colour.bits == 10


@pytest.mark.parametrize(("transfer", "grey", "white"), [(PQ, 0.38, 0.58), (HLG, 0.38, 0.75)])
def test_hdr_is_tone_mapped_and_tagged_as_standard(transfer, grey, white, stand_in):
    """The signals of a grey card and of paper are from ITU-R BT.2408."""
    seen, tags = [], {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    stand_in.on_frame = seen.append
    write_clip(
        "in.mkv", [flat(np.tile(np.arange(64, 940), (16, 1)))], codec="ffv1", pix_fmt="yuv420p10le", tags=tags
    )
    enhance("in.mkv", "out.mp4", **LOSSLESS)
    result = pictures("out.mp4")[0]
    assert (result.colorspace, result.color_primaries, result.color_trc) == (1, 1, 1)
    ramp = rgb_of(result)[8].astype(int)
    assert np.ptp(ramp, axis=1).max() <= 1
    assert ramp[0, 1] == 0 and ramp[-1, 1] > 235
    assert 85 < ramp[round(grey * 876), 1] < 115 and 190 < ramp[round(white * 876), 1] < 225
    luma = seen[0].planes[0][0].astype(int)
    assert seen[0].source_bits == 10 and (np.diff(luma[::4]) >= 0).all() and len(set(luma[:100])) > 90


def test_hdr_colours_are_brought_to_bt709():
    """BT.709's red at 60 nits, as PQ with BT.2020 primaries and matrix."""
    light = (np.array([0.6274, 0.0691, 0.0164]) * 60 / 10000) ** 0.1593017578125
    red, green, blue = ((0.8359375 + 18.8515625 * light) / (1 + 18.6875 * light)) ** 78.84375
    luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
    codes = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
    frame = av.VideoFrame.from_dlpack([np.full((16, 16), round(c), np.uint16) for c in codes], "yuv444p10le")
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": PQ}
    write_clip("in.mkv", [frame], codec="ffv1", pix_fmt="yuv444p10le", tags=tags)
    enhance("in.mkv", "out.mp4", **LOSSLESS)
    assert displayed("out.mp4")[8, 8].tolist() == pytest.approx([255 * 0.2 ** (1 / 2.4), 0, 0], abs=12)


def test_ordinary_frames_reach_the_encoder_without_a_copy():
    planes = tuple(np.zeros(shape, np.uint8) for shape in [(48, 64), (24, 32), (24, 32)])
    fitter = Fitter(VideoFormat(64, 48, Colour(BT709), Fraction(25), Fraction(1, 25)), True, True)
    picture = fitter.fit(Frame(planes, Colour(BT709)))
    assert [plane.buffer_ptr for plane in picture.planes] == [plane.ctypes.data for plane in planes]


@pytest.mark.parametrize(
    ("output", "codec", "stored"),
    [
        ("out.mp4", None, "h264"),
        ("out.webm", None, "vp9"),
        ("out.mov", "hevc", "hevc"),
        ("out.mp4", "av1", "av1"),
        ("out.webm", "av1", "av1"),
        ("out.mov", "prores_ks", "prores"),
    ],
)
def test_codecs(output, codec, stored, capfd):
    write_clip("in.mp4")
    enhance("in.mp4", output, codec=codec)
    assert capfd.readouterr() == ("", "")
    assert numbers(output) == list(range(10))
    with av.open(output) as container:
        context = container.streams.video[0].codec_context
        assert context.codec.canonical_name == stored
        assert stored == "prores" or context.pix_fmt == "yuv420p"
        assert stored != "hevc" or context.codec_tag == "hvc1"


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("out.mp4", {"codec": "h266x"}, "unknown codec"),
        ("out.mp4", {"codec": "aac"}, "unknown codec"),
        ("out.webm", {"codec": "h264"}, "cannot hold"),
        ("out.ts", {"codec": "vp9"}, "cannot hold"),
        ("out.mov", {"codec": "vp9"}, "cannot hold"),
        ("out.mp4", {"preset": "quick"}, "unknown preset"),
        ("out.mkv", {"codec": "ffv1", "crf": 3}, "no crf"),
    ],
)
def test_unsuitable_encoder_settings_are_refused(output, options, message, here):
    write_clip("in.mp4")
    with pytest.raises(UsageError, match=message):
        enhance("in.mp4", output, **options)
    assert [path.name for path in here.iterdir()] == ["in.mp4"]


def test_acceleration_does_without_a_card_that_will_not_open(capfd):
    write_clip("in.mp4")
    enhance("in.mp4", "out.mp4", accelerate=True)
    assert numbers("out.mp4") == list(range(10))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("output", "options", "stored"),
    [
        ("out.mp4", {"accelerate": True}, "mpeg4"),
        ("out.mp4", {}, "h264"),
        ("out.mp4", {"accelerate": True, "device": "cpu"}, "h264"),
        ("out.mp4", {"accelerate": True, "crf": 0}, "h264"),
        ("out.webm", {"accelerate": True}, "vp9"),
    ],
)
def test_a_cards_encoder_only_replaces_the_default_h264(output, options, stored, monkeypatch):
    monkeypatch.setattr("streamer.sinks.codecs.GPU_ENCODER", "mpeg4")  # which opens anywhere
    write_clip("in.mp4")
    enhance("in.mp4", output, **options)
    with av.open(output) as container:
        assert container.streams.video[0].codec_context.codec.canonical_name == stored


def test_a_frame_past_the_limit_is_refused_from_its_header():
    Path("in.y4m").write_bytes(b"YUV4MPEG2 W16000 H9000 F25:1 Ip C420\nFRAME\n" + bytes(1000))
    with pytest.raises(StreamerError, match="limit of 40 megapixels"):
        enhance("in.y4m", "out.mp4")
