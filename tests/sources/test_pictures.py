"""Still pictures keep their orientation, depth, alpha, profile and tags."""

import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from streamer import StreamerError, enhance
from streamer.media.formats import Picture
from streamer.sinks.picture import write_picture
from tests.support.clips import LIFT, contents, corners, quadrants, write_clip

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
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # pytest resets our own filter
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


@settings(max_examples=40)
@given(
    dtype=st.sampled_from([np.uint8, np.uint16]),
    layout=st.fixed_dictionaries(
        {
            "tile": st.sampled_from([None, (16, 32)]),
            "bigtiff": st.booleans(),
            "byteorder": st.sampled_from("<>"),
            "planarconfig": st.sampled_from(["contig", "separate"]),
            "compression": st.sampled_from([None, "lzw", "zlib", "zstd"]),
        }
    ),
    thumbnail=st.sampled_from([None, "first", "last"]),
)
def test_a_tiff_reads_the_same_however_it_is_stored(dtype, layout, thumbnail):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (37, 50, 3), dtype)
    stored = np.moveaxis(pixels, 2, 0) if layout["planarconfig"] == "separate" else pixels
    with tifffile.TiffWriter(
        "in.tif", bigtiff=layout.pop("bigtiff"), byteorder=layout.pop("byteorder")
    ) as file:
        for place in ("first", "main", "last"):
            if place == "main":
                file.write(stored, photometric="rgb", **layout)
            elif place == thumbnail:
                file.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1)
    enhance("in.tif", "out.tif", overwrite=True)
    assert np.array_equal(tifffile.imread("out.tif"), pixels)


@pytest.mark.parametrize("mode", ["CMYK", "L"])
def test_a_profile_of_another_colour_space_is_ignored(mode):
    image = Image.fromarray(quadrants()).convert(mode)
    image.save("in.jpg", quality=95, icc_profile=PROFILE)
    assert "does not suit" in enhance("in.jpg", "out.png").omissions[0]
    assert abs(corners(shown("out.png")) - corners(np.asarray(image.convert("RGB")))).max() <= 3


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_heic_and_avif_are_read_upright_and_written(suffix):
    image, exif = Image.fromarray(quadrants()), camera_tags(6)
    if suffix == "heic":
        pillow_heif.from_pillow(image).save("in.heic", exif=exif, quality=90)
    else:
        image.save("in.avif", exif=exif, quality=90)
    enhance(f"in.{suffix}", f"lit.{suffix}")
    enhance(f"lit.{suffix}", "out.jpg")
    assert abs(corners(shown("out.jpg")) - corners(np.rot90(quadrants(), -1))).max() <= 6
    assert Image.open("out.jpg").getexif()[Tag.Model] == "Owl"


@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_ten_bit_photos_keep_their_depth(suffix):
    ramp = np.tile(np.arange(64, dtype=np.uint16)[:, None], (64, 1, 3))
    if suffix == "heic":
        pillow_heif.from_bytes("RGB;16", (64, 64), (ramp << 6).tobytes()).save("in.heic", quality=-1)
    else:
        Path("in.avif").write_bytes(imagecodecs.avif_encode(ramp, level=100, bitspersample=10))
    enhance(f"in.{suffix}", "out.tif")
    assert abs((tifffile.imread("out.tif") >> 6).astype(int) - ramp).max() <= 1


def test_a_motion_photos_clip_is_named_as_lost():
    xmp = b'<x GCamera:MotionPhoto="1" xmp:Rating="5"/>'
    Image.fromarray(quadrants()).save("still.jpg", xmp=xmp)
    Path("in.jpg").write_bytes(Path("still.jpg").read_bytes() + Path(write_clip("clip.mp4")).read_bytes())
    assert enhance("in.jpg", "out.jpg").omissions == ["the motion photo's video clip"]
    assert Image.open("out.jpg").info["xmp"] == b'<x xmp:Rating="5"/>'


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_panorama_stays_one_unless_it_is_cropped(suffix):
    Image.fromarray(quadrants()).save("in.jpg", xmp=b'<x GPano:ProjectionType="equirectangular"/>')
    assert enhance("in.jpg", f"out.{suffix}").omissions == []
    assert "panorama" in enhance("in.jpg", f"part.{suffix}", crop="32x32+0+0").omissions[0]
    assert [b"GPano" in Path(f"{name}.{suffix}").read_bytes() for name in ("out", "part")] == [True, False]


def test_the_location_can_be_left_out():
    exif = Image.Exif()
    exif[Tag.Model], exif[ExifTags.IFD.GPSInfo] = "Owl", {ExifTags.GPS.GPSMapDatum: "Somewhere"}
    Image.fromarray(quadrants()).save("in.jpg", exif=exif, xmp=b'<x photoshop:City="Somewhere"/>')
    enhance("in.jpg", "with.jpg"), enhance("in.jpg", "without.jpg", location=False)
    assert [Path(name).read_bytes().count(b"Somewhere") for name in ("with.jpg", "without.jpg")] == [2, 0]
    assert Image.open("without.jpg").getexif()[Tag.Model] == "Owl"


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif", "heic"])
def test_quality_sets_the_size(suffix):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save("in.png")
    enhance("in.png", f"low.{suffix}", quality=10), enhance("in.png", f"usual.{suffix}")
    assert 2 * Path(f"low.{suffix}").stat().st_size < Path(f"usual.{suffix}").stat().st_size


def test_an_hdr_photo_is_tone_mapped():
    """The signals of a grey card and of paper in PQ are from ITU-R BT.2408."""
    signal = np.tile(np.repeat([0.38, 0.58], 32)[:, None] * 1023, (64, 1, 3)).astype(np.uint16)
    encoded = imagecodecs.avif_encode(signal, level=100, bitspersample=10, primaries=9, transfer=16)
    Path("in.avif").write_bytes(encoded)
    assert "HDR" in enhance("in.avif", "out.jpg").omissions[0]
    assert shown("out.jpg")[8, [8, 56], 1].tolist() == pytest.approx([92, 200], abs=10)
