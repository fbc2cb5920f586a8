"""Reads a still picture. Pillow does all but 16-bit colour, which it would cut to 8 bits."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from streamer.errors import StreamerError
from streamer.media.formats import (
    MAX_PICTURE_PIXELS,
    PICTURE_FORMATS,
    UPRIGHT,
    Orientation,
    Picture,
    check_size,
)
from streamer.media.libav import ACCURATE

Tag = ExifTags.Base
# The rest of the first directory describes how the old file was stored.
KEPT_TAGS = {Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright, Tag.ImageDescription}
KEPT_DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
STALE_TAGS = {Tag.MakerNote, Tag.ExifImageWidth, Tag.ExifImageHeight, ExifTags.IFD.Interop}
EXIF_ORIENTATIONS = {
    2: Orientation(flips_columns=True),
    3: Orientation(flips_rows=True, flips_columns=True),
    4: Orientation(flips_rows=True),
    5: Orientation(transposes=True),
    6: Orientation(transposes=True, flips_columns=True),
    7: Orientation(transposes=True, flips_rows=True, flips_columns=True),
    8: Orientation(transposes=True, flips_rows=True),
}
PNG_DEPTH_BYTE = 24
JPEG_END = b"\xff\xd9"


def read_picture(path: Path) -> Picture:
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # we have a size limit of our own
        try:
            return _salvage(Image.open(file, formats=sorted(set(PICTURE_FORMATS.values()))), path)
        except Image.DecompressionBombError:
            raise StreamerError(
                f"{path} is over the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels"
            ) from None
        except Image.UnidentifiedImageError:
            raise StreamerError(f"{path} is not a picture that can be read") from None
        except (OSError, ValueError, SyntaxError, EOFError, ImageCms.PyCMSError) as error:
            raise StreamerError(f"{path} is damaged: {error}") from None


def _salvage(image: Image.Image, path: Path) -> Picture:
    """Given an end marker, a JPEG that was cut short decodes as far as it goes, and is grey from there."""
    try:
        return _read(image, path)
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
    ended = Image.open(io.BytesIO(path.read_bytes() + JPEG_END), formats=["JPEG"])
    return replace(_read(ended, path), damage="it ends early")


def _read(image: Image.Image, path: Path) -> Picture:
    check_size(path, *image.size, MAX_PICTURE_PIXELS)
    if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # a camera's MPO adds only previews
        raise StreamerError(f"{path} has several pages or frames: only single pictures are read")
    if image.mode in ("I", "F"):
        raise StreamerError(f"{path} has signed or 32-bit samples: only 8 and 16 bits are read")
    profile, dpi, exif = image.info.get("icc_profile"), image.info.get("dpi"), image.getexif()
    kept_exif = _kept(exif)
    is_grey, has_alpha = (
        Image.getmodebase(image.mode) == "L" and image.mode != "P",
        image.has_transparency_data,
    )
    if image.mode != "CMYK" and _is_deep(image, path):
        decoder = av.Codec(str(image.format).lower()).create("video")
        (decoded,) = decoder.decode(av.Packet(path.read_bytes()))
        is_grey = len(decoded.format.components) < 3
        pixels = EXIF_ORIENTATIONS.get(exif.get(Tag.Orientation, 1), UPRIGHT).apply(_deep_pixels(decoded))
    else:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("CMYK", "LAB") and profile:  # that profile cannot describe an RGB result
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            image = (
                ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB")
                or image
            )
            profile = None
        mode = "RGBA" if has_alpha else "RGB"
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else None
    dpi = (float(dpi[0]), float(dpi[1])) if dpi and all(1 < value < 2**16 for value in dpi) else None
    return Picture(pixels[..., :3], alpha, is_grey, profile or None, kept_exif, dpi)


def _is_deep(image: Image.Image, path: Path) -> bool:
    if image.format == "PNG":
        with path.open("rb") as file:
            return file.read(PNG_DEPTH_BYTE + 1)[PNG_DEPTH_BYTE] == 16
    return image.format == "TIFF" and np.max(image.getexif().get(Tag.BitsPerSample, 1)) > 8


def _deep_pixels(decoded: av.VideoFrame) -> np.ndarray:
    """RGB or RGBA. swscale would take grey through YUV, which is not exact."""
    parts = decoded.format.components
    if len(parts) > 2:
        return decoded.to_ndarray(format="rgba64le" if len(parts) == 4 else "rgb48le", interpolation=ACCURATE)
    rows = np.frombuffer(memoryview(decoded.planes[0]), ">u2" if decoded.format.is_big_endian else "<u2")
    grey = rows.reshape(decoded.height, -1)[:, : decoded.width * len(parts)].reshape(
        decoded.height, -1, len(parts)
    )
    return grey[..., [0, 0, 0, 1][: 2 + len(parts)]].astype(np.uint16) << 16 - parts[0].bits


def _kept(exif: Image.Exif) -> bytes:
    kept = Image.Exif()
    kept.update({tag: value for tag, value in exif.items() if tag in KEPT_TAGS})
    for directory in KEPT_DIRECTORIES:
        if tags := {tag: value for tag, value in exif.get_ifd(directory).items() if tag not in STALE_TAGS}:
            kept[directory] = tags
    return kept.tobytes() if kept else b""
