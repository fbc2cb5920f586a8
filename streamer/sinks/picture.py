"""Writes a still picture. Pillow does all but 16-bit colour, which it cannot hold."""

import io
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from streamer.errors import UsageError
from streamer.media.formats import PICTURE_FORMATS, Picture

Tag = ExifTags.Base
OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},
    "WEBP": {"quality": 95},
    "PNG": {"compress_level": 3},
}
HOLD_16_BITS = {"PNG", "TIFF"}
HOLD_ALPHA = {"PNG", "TIFF", "WEBP"}
LONGEST_SIDES = {"JPEG": 65500, "WEBP": 16383}
PNG_HEADER_BYTES = 33  # the signature and IHDR
DEEP_PNG_FORMATS = {1: "gray16be", 2: "ya16be", 3: "rgb48be", 4: "rgba64be"}  # by channels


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
        "EXIF tags": picture.exif and kind == "BMP",
    }
    return [f"{what}, which {kind} cannot hold" for what, is_lost in lost.items() if is_lost]


def write_picture(picture: Picture, path: Path) -> None:
    kind = picture_format(path)
    pixels = _channels(picture, kind)
    profile = picture.icc_profile if _holds_profile(picture, kind) else None
    given = {"icc_profile": profile, "exif": picture.exif, "dpi": picture.dpi}
    labels = {key: value for key, value in given.items() if value}
    if pixels.dtype == np.uint8:
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.save(path, kind, **OPTIONS.get(kind, {}), **labels)
    elif kind == "PNG":
        _write_deep_png(pixels, labels, path)
    else:
        _write_deep_tiff(pixels, picture, path)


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


def _write_deep_png(pixels: np.ndarray, labels: dict[str, Any], path: Path) -> None:
    """FFmpeg encodes the pixels, and the other chunks come from a one-pixel file of Pillow's."""
    height, width, channels = pixels.shape
    frame = av.VideoFrame(width, height, DEEP_PNG_FORMATS[channels])
    rows = np.frombuffer(memoryview(frame.planes[0]), ">u2").reshape(height, -1)
    rows[:, : width * channels] = pixels.reshape(height, -1)
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, frame.format.name
    encoded = b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
    donor = io.BytesIO()
    Image.new("L", (1, 1)).save(donor, "PNG", **labels)
    chunks = donor.getvalue()[PNG_HEADER_BYTES : donor.getvalue().rindex(b"IDAT") - 4]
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
    if picture.dpi:
        tags[Tag.XResolution], tags[Tag.YResolution] = picture.dpi
    with path.open("wb") as file:
        tags.save(file)
        file.write(np.ascontiguousarray(pixels, "<u2").data)
