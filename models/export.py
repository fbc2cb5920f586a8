"""A network as one ONNX file, for any batch and picture size."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamer.errors import StreamerError, UsageError
from streamer.models.onnx_runtime import open_session
from streamer.system.files import Inputs, check_output, completed

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

    from streamer.models.network import Network

OPSET = 18
TRACED_SHAPE = (2, 3, 45, 70)  # no free axis is 1 or equals another, which torch would take for a rule
CHECKED_SHAPES = (
    (1, 3, 1, 1),
    (3, 3, 31, 22),
    (1, 3, 48, 64),
    (2, 3, 90, 123),
)  # sides of every remainder by 4
TOLERANCE = 1e-3  # a quarter of a grey level


def export(model: str | Path, output: Path, overwrite: bool) -> str:
    """Writes the file only if ONNX Runtime agrees with torch. Returns a line that says how closely."""
    if output.suffix.lower() != ".onnx":
        raise UsageError(f"{output} should end in .onnx, as in `streamer export out.onnx --model fcanet`")
    Inputs([Path(model)]).protect(output)
    check_output(output, overwrite)
    if find_spec("onnxscript") is None:
        raise UsageError("export needs onnxscript: in the clone, run pip install '.[export]'")

    import torch

    from streamer.models.storage import load_weights

    network, card = load_weights(model)
    onnx = to_onnx(
        network,
        (torch.zeros(TRACED_SHAPE),),
        {"architecture": card.architecture.model_dump_json(), "mode": card.mode},
        input_names=["dark"],
        output_names=["lit"],
        dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
    )
    difference = largest_difference(onnx, network)
    if not difference <= TOLERANCE:  # NaN too
        raise StreamerError(f"ONNX Runtime differs from torch by {difference:.2g}, so nothing was written")
    with completed(output, overwrite) as temporary:
        temporary.write_bytes(onnx)
    return (
        f"Wrote {output}: {card.architecture.name}, made for {card.mode} mode. "
        f"At {len(CHECKED_SHAPES)} sizes, ONNX Runtime differs from torch by at most {difference:.1e}."
    )


def to_onnx(
    module: "Module", examples: tuple["Tensor", ...], metadata: dict[str, str] | None = None, **how: Any
) -> bytes:
    import onnx_ir
    import torch
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of absent packages
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(module, examples, opset_version=OPSET, dynamo=True, verbose=False, **how)
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's own paths in them
    program.model.metadata_props.update(metadata or {})
    return onnx_ir.to_proto(program.model).SerializeToString()


def largest_difference(onnx: bytes, network: "Network") -> float:
    """On uneven pictures from very dark to well lit, so that metering is put to work."""
    import torch

    session = open_session(onnx)
    random, differences = torch.Generator().manual_seed(0), []
    for shape in CHECKED_SHAPES:
        for light in (0.03, 0.2, 1):
            dark = torch.rand(shape, generator=random) * torch.linspace(light, light / 4, shape[3])
            (lit,) = session.run(None, {"dark": dark.numpy()})
            differences.append((torch.from_numpy(lit) - network(dark)).abs().max())
    return torch.stack(differences).max().item()
