"""Brings frames of any size and format to the one that an encoder was opened with."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from streamer.media.formats import UPRIGHT, VideoFormat
from streamer.media.frame import BT601, Frame, Planes
from streamer.media.libav import ACCURATE, SUBSAMPLINGS, colour_range, planar_format, view_planes, wrap_planes
from streamer.media.shaping import even, even_size, padded_to_even, size_within

PIXEL_FORMAT = "yuv420p"  # the only one that plays everywhere


class Fitter:
    """What the output cannot record as a tag, orientation or pixel shape, is done to the pixels."""

    def __init__(self, video: VideoFormat, keeps_orientation: bool, keeps_pixel_aspect: bool) -> None:
        self._colour = video.colour
        self._reformatter = VideoReformatter()
        self._turn = UPRIGHT if keeps_orientation else video.orientation
        self.orientation = video.orientation if keeps_orientation else UPRIGHT
        stretch = Fraction(1) if keeps_pixel_aspect else video.pixel_aspect
        width, height = even(video.width), even(video.height)
        self._shape = Fraction(width, height) * video.pixel_aspect
        self._size = even_size(width * stretch, height) if stretch > 1 else even_size(width, height / stretch)
        self.width, self.height = self._size[::-1] if self._turn.transposes else self._size
        self.pixel_aspect = (video.pixel_aspect / stretch) ** (-1 if self._turn.transposes else 1)

    def fit(self, frame: Frame) -> av.VideoFrame:
        """A frame that fits already is not copied."""
        frame = padded_to_even(frame)
        source_format = planar_format(SUBSAMPLINGS[frame.chroma_steps], frame.colour.bits)
        picture = wrap_planes(frame.planes, source_format, frame.colour)
        size = size_within(self._size, Fraction(frame.width, frame.height) * frame.pixel_aspect / self._shape)
        is_same_matrix = frame.colour.matrix == self._colour.matrix
        picture = self._reformatter.reformat(
            picture,
            *size,
            PIXEL_FORMAT,
            dst_colorspace=None if is_same_matrix else _swscale_matrix(self._colour.matrix),
            dst_color_range=colour_range(self._colour),
            interpolation=ACCURATE,
        )
        if size == self._size and self._turn == UPRIGHT:
            return picture
        y, cb, cr = map(self._turn.apply, self._with_bars(view_planes(picture)))
        return wrap_planes((y, cb, cr), PIXEL_FORMAT, self._colour)

    def _with_bars(self, planes: Planes) -> list[np.ndarray]:
        rows, columns = self._size[1] // 2 - planes[1].shape[0], self._size[0] // 2 - planes[1].shape[1]
        bars = np.array([(spare // 2, spare - spare // 2) for spare in (rows, columns)])
        black = 0 if self._colour.full_range else 16
        return [
            np.pad(plane, bars * scale, constant_values=value)
            for plane, scale, value in zip(planes, (2, 1, 1), (black, 128, 128), strict=True)
        ]


def _swscale_matrix(matrix: int) -> Colorspace:
    """swscale shares the codes of H.273, but for having one BT.601 where that has two."""
    return Colorspace.ITU601 if matrix == BT601 else Colorspace(matrix)
