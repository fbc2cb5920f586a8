"""Choosing where a network runs. The CPU is chosen without importing torch, which takes a second."""

import ctypes
import logging
import sys

from streamer.errors import UsageError


def choose_device(name: str) -> str:
    """`auto` takes an NVIDIA GPU if there is one. A device that is named must exist."""
    if name == "auto":
        try:
            return choose_device("cuda" if _has_cuda() else "cpu")
        except UsageError as error:
            logging.getLogger("streamer").warning("using the CPU, as there is %s", error)
            return "cpu"
    if name != "cpu":
        _check(name)
    return name


def describe_device(device: object) -> str:
    """Of a name or a `torch.device`."""
    name = str(device)
    if name.startswith("cuda"):
        import torch

        return f"{name} ({torch.cuda.get_device_name(name)})"
    return "the CPU" if name == "cpu" else name


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")  # the driver
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _check(name: str) -> None:
    import torch

    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps") from None
    if device.type == "cuda":
        if not torch.backends.cuda.is_built():
            raise UsageError(f"no {name}: this torch was built without CUDA; install one from pytorch.org")
        if (device.index or 0) >= (count := torch.cuda.device_count()):
            raise UsageError(f"no {name}: torch sees {count} NVIDIA GPUs; check the driver with nvidia-smi")
        try:
            torch.ones(1, device=device).add(1).item()
        except RuntimeError as error:  # torch lists old GPUs that its build has no kernels for
            reason = str(error).partition("\n")[0]
            raise UsageError(
                f"no usable {name} ({reason}); an older GPU needs an older CUDA build of torch"
            ) from None
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise UsageError("no mps: it needs a Mac with Apple silicon")
