"""Turns the settings into an encoder, its pixel format and its options."""

import os
from fractions import Fraction
from typing import TypeVar

import av
from av.codec.codec import UnknownCodecError, find_best_pix_fmt_of_list

from streamer.errors import UsageError
from streamer.media.formats import VideoFormat, is_hdr
from streamer.media.libav import DEPTHS, PIXEL_FORMAT, PLANAR, SUBSAMPLINGS, planar_format
from streamer.settings import EncodingSettings
from streamer.sinks.containers import RAW, Container

AnyEncoding = TypeVar("AnyEncoding", bound=EncodingSettings)

DEFAULT_CRF = {"libx264": 24, "libx265": 24, "libsvtav1": 34, "libvpx-vp9": 32}
GPU_ENCODER, GPU_QUALITY = "h264_nvenc", 26
# Smaller pixels hide more, so a file's CRF rises by a step at each of these sizes.
HD_PIXELS, HD_CRF_STEP = (1280 * 720, 1920 * 1080), 2
# `superfast` leaves this out. It spends bits on what stays in view, which makes a file both smaller and
# quicker to encode.
MACROBLOCK_TREE = {"mbtree": "1", "rc-lookahead": "10"}

ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "h265": "libx265",
    "av1": "libsvtav1",
    "vp9": "libvpx-vp9",
    "prores": "prores_aw",
}
RAW_PIXEL_FORMATS = {"rgb24", "bgr24", "rgba", "bgra", "rgb48le", "gray", "gray16le", "nv12", "yuyv422"}
HDR_BITS = 10
BUFFER_SECONDS = 2  # over which a bitrate is kept
# x264's names, each with the number that means about the same to SVT-AV1 and to libvpx.
PRESETS = {
    "ultrafast": (11, 8),
    "superfast": (10, 7),
    "veryfast": (9, 6),
    "faster": (8, 5),
    "fast": (7, 4),
    "medium": (6, 3),
    "slow": (5, 2),
    "slower": (4, 1),
    "veryslow": (3, 0),
    "placebo": (2, 0),
}
REALTIME_VP9_SPEED = 5  # libvpx is only this fast in its real-time mode
# Each frame comes out as it goes in, and a keyframe that is asked for is one that viewers can join at.
NO_DELAY = {
    "libx264": {"tune": "zerolatency"},
    "libx265": {"tune": "zerolatency"},
    "libsvtav1": {"svtav1-params": "pred-struct=1"},
    "libvpx-vp9": {"lag-in-frames": "0"},
    "h264_nvenc": {"delay": "0"},
    "hevc_nvenc": {"delay": "0"},
}


def choose_encoder(settings: EncodingSettings, container: Container) -> av.Codec:
    is_to_compress = container.video_encoder == RAW and container.video_codecs is None and _is_tuned(settings)
    usual = "libx264" if is_to_compress else container.video_encoder
    name = ENCODERS.get((settings.codec or "").lower(), settings.codec) or usual
    try:
        codec = av.Codec(name, "w")
    except UnknownCodecError:
        codec = None
    if codec is None or codec.type != "video":
        raise UsageError(f"unknown codec {name!r}: give h264, hevc, av1, vp9 or an FFmpeg video encoder")
    is_listed = container.video_codecs is None or codec.canonical_name in container.video_codecs
    if not is_listed or codec.canonical_name in container.refused_video:
        raise UsageError(f"{container.name} cannot hold {codec.canonical_name}")
    return codec


def _is_tuned(settings: EncodingSettings) -> bool:
    return (settings.crf, settings.preset, settings.bitrate) != (None, None, None)


def choose_pixel_format(codec: av.Codec, settings: EncodingSettings, video: VideoFormat) -> str:
    """H.264, and whatever the user did not choose, is there to play everywhere. Others keep what they can."""
    offered = [each.name for each in codec.video_formats or ()] or sorted(PLANAR)
    if settings.pix_fmt is not None:
        chosen = _named_pixel_format(settings.pix_fmt, codec, offered)
    else:
        keeps = codec.name == RAW or (settings.codec is not None and codec.canonical_name != "h264")
        bits = min(depth for depth in DEPTHS if depth >= video.source_bits) if keeps else 8
        wanted = planar_format(
            SUBSAMPLINGS[video.chroma_steps] if keeps else "420", HDR_BITS if is_hdr(video.colour) else bits
        )
        best, _ = find_best_pix_fmt_of_list([name for name in offered if name in PLANAR] or offered, wanted)
        chosen = best.name if best else PIXEL_FORMAT
    if is_hdr(video.colour) and (codec.name == RAW or av.VideoFormat(chosen).components[0].bits < HDR_BITS):
        raise UsageError(
            f"--hdr keep needs 10 bits and colour tags, which {codec.name} in {chosen} lacks: try --codec av1"
        )
    return chosen


def _named_pixel_format(name: str, codec: av.Codec, offered: list[str]) -> str:
    for spelling in (name.lower(), f"{name.lower()}le"):
        if spelling in offered or (codec.name == RAW and spelling in RAW_PIXEL_FORMATS):
            return spelling
    usual = [each for each in offered if each in PLANAR] or offered
    raise UsageError(f"{codec.name} has no pixel format {name!r}: give one of {', '.join(usual)}")


def check_encoding(settings: EncodingSettings, container: Container) -> None:
    """Refuse what would be wrong for any video."""
    codec = choose_encoder(settings, container)
    encoder_options(codec.name, settings, container)
    choose_pixel_format(codec, settings, VideoFormat.of_picture(2, 2))


def with_hdr_encoder(settings: AnyEncoding, container: Container) -> AnyEncoding:
    usual = "av1" if container.muxer == "webm" else "hevc"
    return (
        settings
        if container.video_codecs == {RAW}
        else settings.model_copy(update={"codec": settings.codec or usual})
    )


def with_gpu_encoder(settings: AnyEncoding, container: Container, width: int, height: int) -> AnyEncoding:
    """With `accelerate`, NVENC stands in for x264 where it opens, unless the user chose how to encode."""
    is_chosen = _is_tuned(settings) or settings.codec or settings.pix_fmt
    if settings.codec_gpu is None or is_chosen or container.video_encoder != "libx264":
        return settings
    try:
        trial = av.CodecContext.create(GPU_ENCODER, "w")
        assert isinstance(trial, av.VideoCodecContext)
        trial.width, trial.height, trial.pix_fmt, trial.time_base = width, height, "yuv420p", Fraction(1, 30)
        trial.options = {"gpu": settings.codec_gpu}
        trial.open()
    except (av.FFmpegError, UnknownCodecError):  # no GPU, one with no encoder, or a size beyond it
        return settings
    return settings.model_copy(update={"codec": GPU_ENCODER})


def encoder_options(
    encoder: str, settings: EncodingSettings, container: Container, is_live: bool = False, pixels: int = 0
) -> dict[str, str]:
    """`pixels` is the size of a frame."""
    crf_step = 0 if is_live else HD_CRF_STEP * sum(pixels >= size for size in HD_PIXELS)
    options = _quality_options(encoder, settings, container, crf_step)
    if is_live:
        options |= NO_DELAY.get(encoder, {})
    elif encoder == "libx264" and settings.preset is None and settings.crf != 0:
        options |= MACROBLOCK_TREE
    return options if settings.bitrate is None else _at_bitrate(options, encoder, settings, is_live)


def _at_bitrate(
    options: dict[str, str], encoder: str, settings: EncodingSettings, is_live: bool
) -> dict[str, str]:
    """Alone, a bitrate is aimed at. Beside `crf` it is a ceiling."""
    codec, rate = av.Codec(encoder, "w"), settings.bitrate or 0
    if not codec.lossy or codec.canonical_name == "prores":
        raise UsageError(f"{encoder} has no bitrate setting")
    ceiling = {"maxrate": str(rate), "bufsize": str(rate * BUFFER_SECONDS)}
    if settings.crf is not None:
        return options | ({"b": str(rate)} if encoder == "libvpx-vp9" else ceiling)
    aimed = {key: value for key, value in options.items() if key not in ("crf", "cq")} | {"b": str(rate)}
    if encoder == "libsvtav1":  # which takes no ceiling beside an aim, and has only a constant rate when live
        return aimed | ({"svtav1-params": "pred-struct=1:rc=2"} if is_live else {})
    return aimed | ceiling


def _quality_options(
    encoder: str, settings: EncodingSettings, container: Container, crf_step: int
) -> dict[str, str]:
    if encoder.endswith("_nvenc"):  # left alone, it aims at 2 Mb/s whatever the size
        quality = GPU_QUALITY if settings.crf is None else max(settings.crf, 1)  # to it, 0 means unset
        options = {"rc": "vbr", "cq": f"{quality:g}", "forced-idr": "1", "gpu": settings.codec_gpu or "any"}
        return options | ({"preset": settings.preset} if settings.preset else {})
    if encoder not in DEFAULT_CRF:
        given = {"crf": None if settings.crf is None else f"{settings.crf:g}", "preset": settings.preset}
        return {key: value for key, value in given.items() if value is not None}
    crf = DEFAULT_CRF[encoder] + crf_step if settings.crf is None else settings.crf
    preset = settings.preset or container.preset
    takes_names = encoder in ("libx264", "libx265")
    if preset not in PRESETS and (takes_names or not preset.isdecimal()):
        raise UsageError(f"unknown preset {preset!r}: give one of {', '.join(PRESETS)}")
    if takes_names and crf > 51:
        raise UsageError(f"crf: {encoder} takes 0 to 51, not {crf:g}")
    if encoder == "libx264":
        return {"crf": f"{crf:g}", "preset": preset}
    if encoder == "libx265":  # only a closed GOP can be copied when resuming
        return {"crf": f"{crf:g}", "preset": preset, "x265-params": "log-level=none:open-gop=0:bframes=0"}
    av1_speed, vp9_speed = PRESETS.get(preset) or (int(preset), int(preset))
    if encoder == "libsvtav1":
        os.environ.setdefault("SVT_LOG", "0")  # its only switch; otherwise it prints a page
        return {"crf": str(max(round(crf), 1)), "preset": str(av1_speed)}  # to it, 0 means unset
    deadline = "realtime" if vp9_speed >= REALTIME_VP9_SPEED else "good"
    return {"crf": str(round(crf)), "cpu-used": str(vp9_speed), "deadline": deadline, "row-mt": "1"}
