"""Writing a network, or the whole enhancement of a picture, as one ONNX file for any batch and size."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from streamer.errors import StreamerError, UsageError, require_extra
from streamer.jobs.task import load_engine
from streamer.media.processor import process_picture
from streamer.models.card import find_weights, read_card
from streamer.models.onnx_runtime import open_session
from streamer.settings import Settings
from streamer.system.files import Inputs, check_output, completed

TRACED_SHAPE = (2, 3, 75, 134)  # no free axis is 1 or equals another, which torch would take for a rule
CHECKED_SHAPES = ((1, 3, 1, 1), (3, 3, 31, 22), (1, 3, 48, 64), (2, 3, 90, 123))  # every remainder by 4
BARE_TOLERANCE, WHOLE_TOLERANCE = 0.25, 2.0  # in 8-bit levels


def export(settings: Settings, output: Path, is_whole: bool) -> str:
    """Writes the file only if ONNX Runtime agrees with streamer. Returns a line that says how closely."""
    if output.suffix.lower() != ".onnx":
        raise UsageError(f"{output} should end in .onnx, as in `streamer export out.onnx --model fcanet`")
    Inputs(settings.weights).protect(output)
    check_output(output, settings.overwrite)
    require_extra("export", "onnxscript")
    card = read_card(find_weights(settings.model), is_restorer=False)

    import torch

    from streamer.enhancement.whole_graph import WholeGraph
    from streamer.models.export import to_onnx
    from streamer.models.storage import load_weights

    module = WholeGraph(settings).eval() if is_whole else load_weights(settings.model)[0]
    module(torch.zeros(TRACED_SHAPE))  # fills the caches of constants, which must not be made while tracing
    onnx = to_onnx(
        module,
        (torch.zeros(TRACED_SHAPE),),
        {
            "architecture": card.architecture.model_dump_json(),
            "mode": card.mode,
            "graph": "guided" if is_whole else "bare",
        },
        input_names=["dark"],
        output_names=["lit"],
        dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
    )
    if is_whole:
        oracle, tolerance, expected = "Enhancer", WHOLE_TOLERANCE, _as_a_job_would(settings)
        what = f"the whole guided enhancement, with {card.architecture.name}"
    else:
        oracle, tolerance, expected = (
            "torch",
            BARE_TOLERANCE,
            lambda dark: module(torch.from_numpy(dark)).numpy(),
        )
        what = f"the bare {card.architecture.name} (--mode guided writes the whole enhancement)"
    session = open_session(onnx)
    differences = [np.abs(session.run(None, {"dark": dark})[0] - expected(dark)).max() for dark in _trials()]
    verdict = (
        f"ONNX Runtime differs from {oracle} by up to {(levels := 255 * np.max(differences)):.2g} levels"
    )
    if not levels <= tolerance:  # NaN too
        raise StreamerError(f"{verdict}, so nothing was written")
    with completed(output, settings.overwrite) as temporary:
        temporary.write_bytes(onnx)
    return f"Wrote {output}: {what}. At {len(CHECKED_SHAPES)} sizes, {verdict} of 255."


def _as_a_job_would(settings: Settings) -> Callable[[np.ndarray], np.ndarray]:
    engine = load_engine(settings.model_copy(update={"mode": "guided", "device": "cpu"}))

    def enhance(dark: np.ndarray) -> np.ndarray:
        pictures = (255 * dark).round().astype(np.uint8).transpose(0, 2, 3, 1)
        return (
            np.stack([process_picture(engine.open_feed(), each) for each in pictures]).transpose(0, 3, 1, 2)
            / 255
        )

    return enhance


def _trials() -> Iterator[np.ndarray]:
    """Uneven, grainy 8-bit pictures from very dark to well lit, so that every part is put to work."""
    rng = np.random.default_rng(0)
    for shape in CHECKED_SHAPES:
        for light in (0.03, 0.2, 1):
            blocks = rng.random(shape).repeat(8, axis=2).repeat(8, axis=3)[..., : shape[2], : shape[3]]
            dark = (0.8 * blocks + 0.2 * rng.random(shape)) * np.linspace(light, light / 4, shape[3])
            dark[..., : shape[2] // 6, :] = 0  # a bar, where ratios are 0 over 0
            yield (255 * dark).round().astype(np.float32) / 255
