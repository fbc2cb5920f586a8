"""The hardware, and the enhancement."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import field_validator

from streamer.settings.group import Group, matching, option

Device = Annotated[str, matching(r"auto|cpu|cuda(:\d+)?|mps", "auto, cpu, cuda, cuda:N or mps")]


class DeviceSettings(Group):
    """The hardware, for the network and for codecs."""

    device: Device = option("auto", "where to compute", "auto|cpu|cuda[:N]|mps")
    accelerate: bool = option(
        False,
        "on an NVIDIA GPU: compiled kernels, NVDEC and NVENC, and half precision in native mode",
    )

    @property
    def codec_gpu(self) -> str | None:
        """The number of the NVIDIA GPU whose decoder and encoder are to be tried, if any."""
        kind, _, number = self.device.partition(":")
        return (number or "0") if self.accelerate and kind in ("auto", "cuda") else None


class Controls(Group):
    """What a viewer may change while a job runs."""

    strength: float = option(1.0, "0 leaves the picture as it is", "0..1", ge=0, le=1)
    exposure: float = option(0.0, "brighter or darker than the automatic result", "STOPS", ge=-3, le=3)
    saturation: float = option(1.0, "0 is grey, and 2 is twice as vivid", "0..2", ge=0, le=2)
    warmth: float = option(0.0, "bluer or more orange", "-1..1", ge=-1, le=1)
    white_balance: Literal["auto", "off"] = option("auto", "off keeps the colour of the scene's light")

    @field_validator("white_balance", mode="before")
    @classmethod
    def _yaml_reads_off_as_false(cls, value: object) -> object:
        return "off" if value is False else value

    @property
    def controls(self) -> "Controls":
        """These alone, of a larger group."""
        return Controls.parse(self.model_dump(include=set(Controls.model_fields)))

    def changed(self, /, **values: object) -> "Controls":
        return Controls.parse(self.controls.model_dump() | values)


class PictureSettings(Controls, DeviceSettings):
    """How the picture is enhanced."""

    model: str | Path = option("dadnet", "dadnet, fcanet, or a file made by `streamer train`", "NAME|FILE")
    restorer: str | Path = option("restorer", "another made by `streamer train`, to remove noise", "FILE")
    mode: Literal["guided", "native"] | None = option(
        None, "run the network on a thumbnail or on every pixel (default: what the weights were made for)"
    )
    refresh: Literal["auto", "every"] = option(
        "auto", "in guided mode, run the network as the picture changes, or on every frame"
    )
    smoothing: float = option(1.0, "how slowly brightness adapts; 0 turns smoothing off", "SECONDS", ge=0)
    denoise: float = option(1.0, "1 follows the measured noise; 0 turns it off", "0..2", ge=0, le=2)

    @property
    def weights(self) -> list[Path]:
        """Files that a job reads, and so must not write. A shipped one's name is no file."""
        return [Path(self.model), Path(self.restorer)]
