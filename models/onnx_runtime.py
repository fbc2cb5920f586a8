"""ONNX Runtime, kept from reporting to its makers, which its wheels do by default."""

import os
from typing import Any


def open_session(model: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's program imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its pool would spin on the codecs' cores, and hang after a fork
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
