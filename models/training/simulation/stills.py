"""One simulated frame, from a photograph to the file that a user would bring."""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streamer.media.frame import Frame, RgbFrame
from streamer.models.training.simulation import graphics, scenes
from streamer.models.training.simulation.cameras import CameraModel
from streamer.models.training.simulation.codecs import decoded, stored, to_codes
from streamer.models.training.simulation.damage import affordable, damage_of
from streamer.models.training.simulation.scenes import LUMA

# Between these levels of `brightness`, a frame goes from needing all of its relighting to needing none.
DIM, WELL_LIT = 0.42, 0.52


class Still(NamedTuple):
    frame: Frame
    undamaged: np.ndarray  # the same frame without noise or compression
    target: np.ndarray
    need: float  # 1 if it should be relit, and 0 if it should stay as it is


def simulate(photo: np.ndarray, rng: Generator, exposure: float | None = None, headroom: float = 0) -> Still:
    """The sides of `photo` must be even. See `scenes.graded` and `scenes.at_night` for the rest."""
    kind = rng.random()
    if kind < 0.07:
        picture = graphics.graphic(photo, rng)
        return Still(stored([picture], rng)[0], picture, picture, need=0)
    is_grey = rng.random() < 0.06
    if is_grey:  # an infrared camera
        photo = np.repeat(photo @ rng.dirichlet([4, 3, 1]).astype(np.float32)[:, None], 3, axis=2)

    def wanted(is_moody: bool = False) -> np.ndarray:
        scene = scenes.flattened(photo, rng, chance=0.05 if is_moody else 0.55)
        if not exposure:
            return scene
        target = scenes.graded(scenes.unevenly_lit(scene, rng) if is_moody else scene, exposure)
        return scenes.tinted(target, rng) if is_moody and not is_grey else target

    lossless = 0.08  # the share that is saved with little or no loss
    if kind < 0.105:
        scene, camera = (
            scenes.stars(photo.shape, rng),
            CameraModel.in_daylight(rng, is_grainy=rng.random() < 0.3),
        )
    elif kind < 0.24:
        photo = scenes.flattened(photo, rng, chance=0.2)
        scene = scenes.Lighting(scenes.linear(photo), scenes.graded(photo, exposure) if exposure else photo)
        camera = CameraModel.in_daylight(rng, is_grainy=rng.random() < 0.2)
    elif kind < 0.42:
        scene = scenes.underexposed(wanted(is_moody=True), rng, headroom)
        camera, lossless = CameraModel.at_base_gain(rng, is_grey), 0.6
    elif kind < 0.7:
        scene = scenes.dimly_lit(wanted(), rng)
        camera = CameraModel.at_night(rng, scenes.recorded_level(scene.light), is_grey).unprocessed(rng)
    else:
        scene = scenes.at_night(wanted(is_moody=True), rng, headroom)
        camera = CameraModel.at_night(rng, scenes.recorded_level(scene.light), is_grey)
    undamaged, noisy = camera.record(scene.light, rng)
    hidden, added = graphics.overlay(photo.shape, rng)

    def overlaid(picture: np.ndarray) -> np.ndarray:
        return (picture * (1 - hidden) + added).clip(0, 1) if hidden.any() else picture

    seen = overlaid(noisy)
    frame = RgbFrame.of(to_codes(seen)) if rng.random() < lossless else stored([seen], rng)[0]
    # What a codec keeps of the noise is no error of its own, and nor is what it removes.
    played = decoded(frame)
    damage = damage_of(frame, *((played - each) * (1 - hidden) for each in (noisy, undamaged)))
    target = affordable(scene.target, undamaged - max(fmean(camera.black), 0), damage)
    need = _need(undamaged[::4, ::4] @ LUMA, target[::4, ::4] @ LUMA)
    target = undamaged + np.float32(need) * (target - undamaged)
    return Still(frame, overlaid(undamaged), overlaid(target), need)


def _need(recorded: np.ndarray, wanted: np.ndarray) -> float:
    # Highlights tell a well-lit scene of dark things from a dim scene with the same mean.
    brightness = 0.55 * recorded.mean() + np.quantile(recorded, (0.9, 0.995)) @ (0.25, 0.2)
    backlit = np.mean(wanted > 1.3 * recorded + 0.08)
    return float(
        max(np.interp(brightness, (DIM, WELL_LIT), (1, 0)), np.interp(backlit, (0.28, 0.45), (0, 1)))
    )
