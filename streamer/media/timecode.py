"""SMPTE timecodes, such as 01:00:00:00. A semicolon before the frames marks drop-frame counting."""

import re
from fractions import Fraction


def moved(timecode: str, rate: Fraction, seconds: Fraction, new_rate: Fraction) -> str | None:
    """The timecode `seconds` later, counted at `new_rate`. None for text that is no timecode."""
    parts = re.fullmatch(r"(\d+):(\d\d):(\d\d)([:;.])(\d+)", timecode.strip())
    if not parts or min(rate, new_rate) < 1:
        return None
    hours, minutes, whole_seconds, frames = map(int, parts.group(1, 2, 3, 5))
    minutes, nominal, drops = minutes + 60 * hours, round(rate), parts[4] != ":"
    number = (60 * minutes + whole_seconds) * nominal + frames
    number += round(seconds * rate) - _dropped(rate, drops) * (minutes - minutes // 10)
    label = _label(number, nominal, _dropped(rate, drops))
    if new_rate != rate:
        label = _relabelled(label, nominal, round(new_rate), _dropped(new_rate, drops))
    minutes, frames = label
    whole_seconds, frames = divmod(frames, round(new_rate))
    mark = ";" if _dropped(new_rate, drops) else ":"
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}:{whole_seconds:02}{mark}{frames:02}"


def _dropped(rate: Fraction, drops: bool) -> int:
    """How many numbers each minute skips, but for every tenth."""
    return round(rate) // 15 if drops and round(rate) % 30 == 0 else 0


def _label(number: int, nominal: int, dropped: int) -> tuple[int, int]:
    """The minute, and the frame's number within it."""
    minute = 60 * nominal
    tens, rest = divmod(number, 10 * minute - 9 * dropped)
    if rest < minute:
        return 10 * tens, rest
    minutes, frames = divmod(rest - minute, minute - dropped)
    return 10 * tens + 1 + minutes, frames + dropped


def _relabelled(label: tuple[int, int], nominal: int, new_nominal: int, dropped: int) -> tuple[int, int]:
    minutes, frames = label
    return minutes, max(frames * new_nominal // nominal, dropped if minutes % 10 else 0)
