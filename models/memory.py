"""Refusing a frame that the torch path has no room for, before the system kills the process."""

import math
import sys
from pathlib import Path

import psutil
import torch

from streamer.errors import StreamerError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_room(
    width: int, height: int, bytes_per_pixel: int, device: torch.device | str, remedy: str
) -> None:
    needed, free = width * height * bytes_per_pixel, free_bytes(torch.device(device))
    if needed > free:
        scale = math.sqrt(max(free, 0) / needed)
        raise StreamerError(
            f"{width}x{height} needs about {needed / 1e9:.1f} GB with {free / 1e9:.1f} GB free: "
            f"up to {int(width * scale)}x{int(height * scale)} would fit, or use {remedy}"
        )


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    bounds = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used, (address_space, _) = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            bounds.append(address_space - used.vms)
        limits = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
        bounds += [int(limit) - used.rss for limit in limits if limit.isdigit()]
    return min(bounds)
