"""Every option, defined once for the command line, YAML and Python.

To add one, add a field to its group. A part of the program asks for its own group alone.
"""

from fractions import Fraction

from streamer.settings.group import PRESETS, Group, flag
from streamer.settings.jobs import EncodingSettings, FileSettings, JobSettings
from streamer.settings.live import CameraSettings, LiveSettings, NetworkSettings, WebSettings
from streamer.settings.picture import Controls, DeviceSettings, PictureSettings
from streamer.settings.shape import ShapeSettings

__all__ = [
    "PRESETS",
    "CameraSettings",
    "Controls",
    "DeviceSettings",
    "EncodingSettings",
    "FileSettings",
    "LiveSettings",
    "NetworkSettings",
    "PictureSettings",
    "Settings",
    "ShapeSettings",
    "WebSettings",
    "flag",
]


class Settings(LiveSettings, FileSettings, JobSettings, EncodingSettings, ShapeSettings, PictureSettings):
    """All the groups, under the flat names that users give. Only a whole job needs this."""

    @property
    def part(self) -> tuple[Fraction, Fraction | None]:
        """`start` and `duration`, exactly as they were written."""
        return Fraction(str(self.start)), None if self.duration is None else Fraction(str(self.duration))


Group.all_groups = Settings
