"""The size, rate and framing of the result."""

import re
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator

from streamer.settings.group import Group, matching, option

NTSC = Fraction(1000, 1001)


def _ratio_as_number(rate: object) -> object:
    is_ratio = isinstance(rate, str) and re.fullmatch(r"\d{1,9}/[1-9]\d{0,8}", rate)
    return float(Fraction(str(rate))) if is_ratio else rate


_AS_USUALLY_TYPED = BeforeValidator(
    lambda text: (
        text.strip().lower().replace("\N{MULTIPLICATION SIGN}", "x") if isinstance(text, str) else text
    )
)
_SIDE = r"[1-9][0-9]{1,4}"
Size = Annotated[str | None, _AS_USUALLY_TYPED, matching(f"{_SIDE}(x{_SIDE}|p)", "like 1280x720 or 720p")]
Crop = Annotated[
    str | None,
    _AS_USUALLY_TYPED,
    matching(rf"{_SIDE}x{_SIDE}(\+[0-9]{{1,5}}){{2}}", "like 640x360+100+50: a size, then its left and top"),
]
Rate = Annotated[float | None, BeforeValidator(_ratio_as_number)]


class ShapeSettings(Group):
    """For any source. They speak of the picture as it is displayed, and apply in this order."""

    crop: Crop = option(None, "keep only this part of the picture", "WxH+X+Y")
    size: Size = option(
        None, "scale to this size, or to this shorter side; a camera is asked for it", "WxH|720p"
    )
    mirror: bool = option(False, "swap left and right")
    fps: Rate = option(None, "this many frames a second; a camera is asked for it", "N", ge=0.001, le=1000)

    @property
    def crop_box(self) -> tuple[int, int, int, int] | None:
        """Width, height, left and top."""
        if self.crop is None:
            return None
        width, height, left, top = map(int, re.split("[x+]", self.crop))
        return width, height, left, top

    def size_for(self, aspect: Fraction = Fraction(16, 9)) -> tuple[int, int] | None:
        """Width and height, for a picture that is `aspect` times as wide as it is high."""
        if self.size is None:
            return None
        if "x" in self.size:
            width, height = map(int, self.size.split("x"))
            return width, height
        short = int(self.size.removesuffix("p"))
        long = max(2 * round(short * max(aspect, 1 / aspect) / 2), short)
        return (long, short) if aspect >= 1 else (short, long)

    @property
    def rate(self) -> Fraction | None:
        """`fps` exactly: 29.97 stands for 30000/1001, and likewise 23.976 and 59.94."""
        if self.fps is None:
            return None
        ntsc = round(self.fps) * NTSC
        is_ntsc = self.fps > 20 and abs(self.fps - ntsc) < 0.005
        return ntsc if is_ntsc else Fraction(self.fps).limit_denominator(1001)
