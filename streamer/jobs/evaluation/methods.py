"""The ways from an input to the result that is scored. Pictures are uint8 or uint16 RGB."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from streamer.jobs.task import load_engine
from streamer.media.frame import Frame, to_rgb
from streamer.media.processor import process_frames, process_picture
from streamer.models.evaluation.scorer import as_floats
from streamer.settings import Controls, PictureSettings


class AsGiven:
    """The input is someone's result already."""

    description = "as given"
    enhances = False

    def __init__(self, settings: PictureSettings) -> None:
        pass

    def picture(self, rgb: np.ndarray) -> np.ndarray:
        return rgb

    def clip(self, frames: Iterable[Frame]) -> Iterator[np.ndarray]:
        return (self.picture(frame_as_rgb(frame)) for frame in frames)


class Enhanced(AsGiven):
    """All that a job does short of encoding: noise removal and smoothing too."""

    enhances = True

    def __init__(self, settings: PictureSettings) -> None:
        self._engine = load_engine(settings)
        self.description = (
            f"enhanced with {settings.model} ({self._engine.description}), strength {settings.strength:g}, "
            f"denoise {settings.denoise:g}, smoothing {settings.smoothing:g}, refresh {settings.refresh}"
        )
        others = settings.model_dump(
            include={*Controls.model_fields, "restorer"} - {"strength"}, exclude_defaults=True
        )
        self.description += "".join(f", {name} {value}" for name, value in others.items())

    def picture(self, rgb: np.ndarray) -> np.ndarray:
        return process_picture(self._engine.open_feed(), rgb)

    def clip(self, frames: Iterable[Frame]) -> Iterator[np.ndarray]:
        return map(frame_as_rgb, process_frames(self._engine.open_feed(), frames))


class BareNetwork(AsGiven):
    """The network alone at full size, as the papers score it. The result is rounded as a saved one is."""

    enhances = True

    def __init__(self, settings: PictureSettings) -> None:
        from streamer.models.devices import choose_device, describe_device
        from streamer.models.storage import load_weights

        self._device = choose_device(settings.device)
        network, card = load_weights(settings.model)
        self._network = network.to(self._device)
        engine = f"{card.architecture.name}, bare, on {describe_device(self._device)}"
        self.description = f"enhanced with {settings.model} ({engine})"

    def picture(self, rgb: np.ndarray) -> np.ndarray:
        import torch

        from streamer.models.memory import require_room

        height, width = rgb.shape[:2]
        require_room(width, height, self._network.bytes_per_pixel, self._device, "--mode guided")
        dark = torch.from_numpy(as_floats(rgb)).permute(2, 0, 1)[None].to(self._device)
        lit = self._network(dark)[0].permute(1, 2, 0).cpu().numpy()
        return (lit * np.iinfo(rgb.dtype).max).round().astype(rgb.dtype)


def frame_as_rgb(frame: Frame) -> np.ndarray:
    """Chroma is repeated up to full size."""
    rows, columns = frame.chroma_steps
    cb, cr = (
        plane.repeat(rows, 0).repeat(columns, 1)[: frame.height, : frame.width] for plane in frame.planes[1:]
    )
    return to_rgb(
        replace(frame, planes=(frame.planes[0], cb, cr)), np.uint8 if frame.source_bits <= 8 else np.uint16
    )
