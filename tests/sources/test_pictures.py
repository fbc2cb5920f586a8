"""Still pictures keep their orientation, depth, alpha, profile and tags."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from streamer import StreamerError, enhance
from streamer.media.formats import Picture
from streamer.sinks.picture import write_picture
from tests.support.clips import LIFT, contents, corners, quadrants

pytestmark = pytest.mark.usefixtures("stand_in", "here")
Tag = ExifTags.Base
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def camera_tags(orientation=1):
    exif = Image.Exif()
    exif[Tag.Orientation], exif[Tag.Model] = orientation, "Owl"
    exif[ExifTags.IFD.Exif] = {Tag.DateTimeOriginal: "2024:02:09 20:23:48"}
    return exif.tobytes()


def shown(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


@settings(max_examples=60)
@given(
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    channels=st.sampled_from([1, 3, 4]),
    dtype=st.sampled_from([np.uint8, np.uint16]),
    suffixes=st.tuples(*[st.sampled_from(["png", "tif"])] * 2),
)
def test_lossless_formats_keep_every_sample(size, channels, dtype, suffixes):
    pixels = np.random.default_rng(0).integers(
        0, np.iinfo(dtype).max, (*size, channels), dtype, endpoint=True
    )
    if channels == 4 and suffixes[1] == "tif" and dtype == np.uint8:
        pixels[..., 3] = 255  # OpenCV multiplies such a file by its alpha
    source, output = f"in.{suffixes[0]}", f"out.{suffixes[1]}"
    cv2.imwrite(source, pixels)
    enhance(source, output, overwrite=True)
    result = cv2.imread(output, cv2.IMREAD_UNCHANGED)
    assert result.dtype == dtype and np.array_equal(np.atleast_3d(result), pixels)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "bmp"])
def test_each_format_is_enhanced(suffix, stand_in):
    stand_in.strength = 1
    Image.fromarray(quadrants()).save(f"in.{suffix}")
    enhance(f"in.{suffix}", f"out.{suffix}")
    assert abs(corners(shown(f"out.{suffix}")) - corners(shown(f"in.{suffix}")) - LIFT).max() <= 4


def test_jpeg_keeps_all_its_chroma():
    Image.fromarray(quadrants()).save("in.png")
    enhance("in.png", "out.jpg")
    with Image.open("out.jpg") as image:
        assert {layer[1:3] for layer in image.layer} == {(1, 1)}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(orientation):
    for name in ("in.jpg", "in.tif"):
        Image.fromarray(quadrants()).save(name, exif=camera_tags(orientation))
    deep = Picture(quadrants().astype(np.uint16) * 257, exif=camera_tags(orientation))
    write_picture(deep, Path("deep.png"))
    write_picture(deep, Path("deep.tif"))
    for name in ("in.jpg", "in.tif", "deep.png", "deep.tif"):
        enhance(name, "out.png", overwrite=True)
        assert shown("out.png").shape == shown("in.jpg").shape
        assert abs(corners(shown("out.png")) - corners(shown("in.jpg"))).max() <= 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("source", ["in.jpg", "in.tif", "deep.png"])
def test_the_profile_and_camera_tags_are_kept(source, suffix):
    if source == "deep.png":
        write_picture(
            Picture(quadrants().astype(np.uint16), icc_profile=PROFILE, exif=camera_tags()), Path(source)
        )
    else:
        Image.fromarray(quadrants()).save(source, icc_profile=PROFILE, exif=camera_tags())
    enhance(source, f"out.{suffix}")
    with Image.open(f"out.{suffix}") as image:
        assert image.info["icc_profile"] == PROFILE and image.getexif()[Tag.Model] == "Owl"
        assert image.getexif().get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] == "2024:02:09 20:23:48"


@pytest.mark.parametrize(("mode", "result_mode"), [("RGBA", "RGBA"), ("LA", "LA"), ("L", "L"), ("P", "RGB")])
def test_alpha_goes_round_the_lift_and_grey_stays_grey(mode, result_mode, stand_in):
    stand_in.strength = 1
    alpha = np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1))
    image = Image.fromarray(np.dstack([quadrants(), alpha]) if "A" in mode else quadrants()).convert(mode)
    image.save("in.png")
    enhance("in.png", "out.png")
    with Image.open("out.png") as result:
        assert result.mode == result_mode
        assert "A" not in mode or np.array_equal(result.getchannel("A"), alpha)
    assert abs(corners(shown("out.png")) - corners(shown("in.png")) - LIFT).max() <= 1


def test_sixteen_bits_keep_their_precision_through_the_lift(stand_in):
    stand_in.strength = 1
    ramp = np.tile(np.arange(300, dtype=np.uint16)[:, None], (4, 1, 3))
    cv2.imwrite("in.png", ramp)
    enhance("in.png", "out.png")
    assert abs(cv2.imread("out.png", cv2.IMREAD_UNCHANGED).astype(int) - ramp - LIFT * 256).max() <= 1


def test_what_a_format_cannot_hold_is_named():
    cv2.imwrite("in.png", np.zeros((8, 8, 4), np.uint16))
    omissions = " ".join(enhance("in.png", "out.jpg").omissions)
    assert "transparency" in omissions and "16-bit" in omissions
    assert shown("out.jpg").min() == 255


def test_cmyk_becomes_rgb():
    Image.fromarray(quadrants()).convert("CMYK").save("in.jpg", quality=95)
    enhance("in.jpg", "out.png")
    assert abs(corners(shown("out.png")) - corners(quadrants())).max() <= 3


def test_compare_puts_the_input_on_the_left(stand_in):
    stand_in.strength = 1
    Image.fromarray(quadrants()).save("in.png")
    enhance("in.png", "out.png", compare=True)
    assert np.array_equal(shown("out.png"), np.hstack([quadrants(), quadrants() + LIFT]))


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("size", "message"),
    [((12000, 8500), "damaged"), ((12000, 11000), "limit of 120"), ((90000, 90000), "limit of 120")],
)
def test_the_size_limit_is_checked_from_the_header(size, message, here):
    Path("in.png").write_bytes(png_header(*size))
    with pytest.raises(StreamerError, match=message):
        enhance("in.png", "out.png")
    assert list(contents(here)) == ["in.png"]


def test_a_truncated_jpeg_yields_what_there_is_and_says_so(caplog):
    Image.fromarray(np.random.default_rng(0).integers(0, 60, (128, 64, 3), np.uint8)).save("whole.jpg")
    whole = Path("whole.jpg").read_bytes()
    Path("in.jpg").write_bytes(whole[: 2 * len(whole) // 3])
    assert enhance("in.jpg", "out.png").damage == "it ends early"
    assert "in.jpg is damaged" in caplog.text
    assert np.array_equal(np.asarray(Image.open("out.png"))[:32], np.asarray(Image.open("whole.jpg"))[:32])


def test_pages_are_not_dropped_in_silence():
    page = Image.fromarray(quadrants())
    page.save("in.tif", save_all=True, append_images=[page])
    with pytest.raises(StreamerError, match="several pages"):
        enhance("in.tif", "out.tif")
