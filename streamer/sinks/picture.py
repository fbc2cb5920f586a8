"""Writes a still picture. Pillow is slow at JPEG and PNG, and lacks deep colour: it only labels those."""

import io
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from streamer.errors import UsageError
from streamer.media.formats import PICTURE_FORMATS, Picture

Tag = ExifTags.Base
OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 85, "speed": 8},
    "HEIF": {"quality": 70, "enc_params": {"preset": "ultrafast"}},
}
HOLD_16_BITS = {"PNG", "TIFF"}
HOLD_ALPHA = {"PNG", "TIFF", "WEBP", "AVIF", "HEIF"}
LONGEST_SIDES = {"JPEG": 65500, "WEBP": 16383, "AVIF": 32768, "HEIF": 16384}
LONGEST_JPEG_TAGS = 65_500  # bytes, of EXIF or of XMP
PNG_HEADER_BYTES = 33  # the signature and IHDR


def picture_format(path: Path) -> str:
    if path.suffix.lower() not in PICTURE_FORMATS:
        raise UsageError(
            f"cannot write a picture to {path}: end its name with one of {', '.join(PICTURE_FORMATS)}"
        )
    return PICTURE_FORMATS[path.suffix.lower()]


def check_fit(width: int, height: int, kind: str) -> None:
    if max(width, height) > LONGEST_SIDES.get(kind, 2**31):
        raise UsageError(f"{kind} cannot hold {width}x{height}: its longest side is {LONGEST_SIDES[kind]}")


def omissions(picture: Picture, kind: str) -> list[str]:
    lost = {
        "transparency (the picture is laid on white)": picture.alpha is not None and kind not in HOLD_ALPHA,
        "16-bit depth": picture.rgb.dtype == np.uint16 and kind not in HOLD_16_BITS,
        "the colour profile": picture.icc_profile and not _holds_profile(picture, kind),
        "EXIF tags": picture.exif and not _holds_tags(picture.exif, kind),
        "XMP tags": picture.xmp and not _holds_tags(picture.xmp, kind),
    }
    unheld = [f"{what}, which {kind} cannot hold" for what, is_lost in lost.items() if is_lost]
    return [*picture.omissions, *unheld]


def write_picture(picture: Picture, path: Path, quality: int | None = None) -> None:
    """`quality` is for the formats that lose detail."""
    kind = picture_format(path)
    pixels = _channels(picture, kind)
    plain = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    options = OPTIONS.get(kind, {}) | ({"quality": quality} if quality and kind in OPTIONS else {})
    labels = _labels(picture, kind)
    if kind == "JPEG":
        _write_jpeg(plain, labels, options["quality"], path)
    elif kind == "PNG":
        _write_png(plain, labels, path)
    elif pixels.dtype == np.uint16:
        _write_deep_tiff(pixels, picture, path)
    elif kind == "HEIF":
        import pillow_heif

        image = Image.fromarray(plain)
        pillow_heif.from_pillow(image.convert("RGBA") if image.mode == "LA" else image).save(
            path, **options, **labels
        )
    else:
        Image.fromarray(plain).save(path, kind, **options, **labels)


def _labels(picture: Picture, kind: str) -> dict[str, Any]:
    """As Pillow takes them for this format."""
    exif, xmp = (tags if _holds_tags(tags, kind) else b"" for tags in (picture.exif, picture.xmp))
    labels: dict[str, Any] = {"exif": exif, "xmp": xmp, "dpi": picture.dpi}
    if _holds_profile(picture, kind):
        labels["icc_profile"] = picture.icc_profile
    if xmp and kind == "PNG":
        labels["pnginfo"] = PngImagePlugin.PngInfo()
        labels["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp)
    elif xmp and kind == "TIFF":
        labels["exif"] = Image.Exif()
        labels["exif"].load(exif)
        labels["exif"][Tag.XMLPacket] = xmp
    return {key: value for key, value in labels.items() if value}


def _holds_tags(tags: bytes, kind: str) -> bool:
    return kind != "BMP" and not (kind == "JPEG" and len(tags) > LONGEST_JPEG_TAGS)


def _holds_profile(picture: Picture, kind: str) -> bool:
    return kind != "BMP" and not (kind == "WEBP" and picture.is_grey)  # WebP is always in colour


def _channels(picture: Picture, kind: str) -> np.ndarray:
    pixels = picture.rgb
    white = np.iinfo(pixels.dtype).max
    if picture.is_grey:
        pixels = (
            (pixels @ np.array([0.299, 0.587, 0.114], np.float32)).round().astype(pixels.dtype)[..., None]
        )
    if picture.alpha is not None and kind in HOLD_ALPHA:
        pixels = np.dstack([pixels, picture.alpha])
    elif picture.alpha is not None:
        opacity = picture.alpha[..., None] / np.float32(white)
        pixels = (white - (white - pixels) * opacity).round().astype(pixels.dtype)
    if pixels.dtype == np.uint16 and kind not in HOLD_16_BITS:
        pixels = (pixels / np.float32(257)).round().astype(np.uint8)
    return pixels


def _labelled_pixel(kind: str, labels: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, kind, **labels)
    return file.getvalue()


def _write_jpeg(pixels: np.ndarray, labels: dict[str, Any], quality: int, path: Path) -> None:
    def header_bytes(jpeg: bytes) -> int:
        """Its start marker and application segments."""
        end = 2
        while jpeg[end + 1] >> 4 == 0xE:
            end += 2 + int.from_bytes(jpeg[end + 2 : end + 4])
        return end

    encoded = bytes(imagecodecs.jpeg8_encode(pixels, level=quality, subsampling="444", optimize=False))
    donor = _labelled_pixel("JPEG", labels)
    path.write_bytes(donor[: header_bytes(donor)] + encoded[header_bytes(encoded) :])


def _write_png(pixels: np.ndarray, labels: dict[str, Any], path: Path) -> None:
    # Trying every filter on every row would take three times as long, to save a twentieth.
    encoded = bytes(imagecodecs.png_encode(pixels, level=2, filter=imagecodecs.PNG.FILTER.UP))
    donor = _labelled_pixel("PNG", labels)
    chunks = donor[PNG_HEADER_BYTES : donor.rindex(b"IDAT") - 4]
    with path.open("wb") as file:
        file.writelines(
            [encoded[:PNG_HEADER_BYTES], chunks, encoded[encoded.index(b"IDAT", PNG_HEADER_BYTES) - 4 :]]
        )


def _write_deep_tiff(pixels: np.ndarray, picture: Picture, path: Path) -> None:
    """Uncompressed, in one strip after the directory."""
    height, width, channels = pixels.shape
    exif = Image.Exif()
    exif.load(picture.exif)
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({tag: exif.get_ifd(tag) if tag in set(ExifTags.IFD) else exif[tag] for tag in exif})
    tags[Tag.ImageWidth], tags[Tag.ImageLength], tags[Tag.RowsPerStrip] = width, height, height
    tags[Tag.SamplesPerPixel], tags[Tag.BitsPerSample] = channels, (16,) * channels
    tags[Tag.Compression], tags[Tag.PhotometricInterpretation] = 1, 1 if picture.is_grey else 2
    tags[Tag.StripOffsets], tags[Tag.StripByteCounts] = 0, pixels.nbytes  # Pillow adds the directory's length
    if picture.alpha is not None:
        tags[Tag.ExtraSamples] = 2  # not premultiplied
    if picture.icc_profile:
        tags[Tag.InterColorProfile] = picture.icc_profile
    if picture.xmp:
        tags[Tag.XMLPacket] = picture.xmp
    if picture.dpi:
        tags[Tag.XResolution], tags[Tag.YResolution] = picture.dpi
    with path.open("wb") as file:
        tags.save(file)
        file.write(np.ascontiguousarray(pixels, "<u2").data)
