"""A module as the bytes of an ONNX file."""

import logging
import warnings
from typing import Any

import onnx_ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

OPSET = 18


def to_onnx(
    module: nn.Module, examples: tuple[Tensor, ...], metadata: dict[str, str] | None = None, **how: Any
) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the operators of absent packages
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(module, examples, opset_version=OPSET, dynamo=True, verbose=False, **how)
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with the user's own paths in them
    program.model.metadata_props.update(metadata or {})
    return onnx_ir.to_proto(program.model).SerializeToString()
