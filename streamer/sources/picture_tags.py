"""What a picture's tags say that is still true of its result, and what they tell of parts that are lost."""

import re
from dataclasses import replace

from PIL import ExifTags, Image

from streamer.media.formats import Picture

Tag = ExifTags.Base
# The rest of the first directory describes how the old file was stored.
KEPT_TAGS = {Tag.Make, Tag.Model, Tag.DateTime, Tag.Artist, Tag.Copyright, Tag.ImageDescription}
KEPT_DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo)
STALE_TAGS = {Tag.MakerNote, Tag.ExifImageWidth, Tag.ExifImageHeight, ExifTags.IFD.Interop}
# Properties of XMP that describe the old storage, or point at data that followed the old picture.
STALE_XMP = rb"(?:tiff|GCamera|Camera|G?Container|hdrgm|HDRGainMap|GDepth|GImage|GAudio|xmpNote):\w+"
PANORAMA_XMP = rb"GPano:\w+"
# What phones store after the picture, and the marks that it leaves in the file.
ATTACHMENTS = {
    "the motion photo's video clip": (b"ftypmp4", b"ftypisom", b"ftypqt  ", b"MotionPhoto_Data"),
    "the HDR gain map": (b"hdr-gain-map", b"hdrgainmap", b"HDRGainMap", b"urn:iso:std:iso:ts:21496"),
}


def kept_exif(exif: Image.Exif) -> bytes:
    kept = Image.Exif()
    kept.update({tag: value for tag, value in exif.items() if tag in KEPT_TAGS})
    for directory in KEPT_DIRECTORIES:
        if tags := {tag: value for tag, value in exif.get_ifd(directory).items() if tag not in STALE_TAGS}:
            kept[directory] = tags
    return kept.tobytes() if kept else b""


def kept_xmp(xmp: bytes | str | None) -> bytes:
    return _without(STALE_XMP, xmp.encode() if isinstance(xmp, str) else xmp or b"")


def _without(properties: bytes, xmp: bytes) -> bytes:
    """A property is an attribute or an element."""
    as_attribute = rb"""\s%s\s*=\s*(?:"[^"]*"|'[^']*')""" % properties
    as_element = rb"<(%s)\b[^<>]*?(?:/>|>.*?</\1>)" % properties
    return re.sub(as_attribute + b"|" + as_element, b"", xmp, flags=re.DOTALL)


def attachments(file: bytes) -> list[str]:
    return [what for what, marks in ATTACHMENTS.items() if any(mark in file for mark in marks)]


def without_location(picture: Picture) -> Picture:
    """XMP goes whole, since any program may have put the place in it under a name of its own."""
    exif = Image.Exif()
    exif.load(picture.exif)
    exif.pop(ExifTags.IFD.GPSInfo, None)
    exif.get_ifd(ExifTags.IFD.GPSInfo).clear()
    lost = ["XMP tags, which may hold the location"] * bool(picture.xmp)
    return replace(picture, exif=kept_exif(exif), xmp=b"", omissions=(*picture.omissions, *lost))


def without_panorama(picture: Picture) -> Picture:
    xmp = _without(PANORAMA_XMP, picture.xmp)
    lost = ["the panorama tags, which no longer fit"] * (xmp != picture.xmp)
    return replace(picture, xmp=xmp, omissions=(*picture.omissions, *lost))
