"""Sharing the CPU's cores between the stages of a job."""

import psutil

STAGES = 3  # capture, enhance and encode


def usable_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def threads_for_light_codec() -> int:
    """For a codec that costs no more than the other stages do. 0 leaves the number to FFmpeg.

    With no core to spare, a pool of threads only takes turns away from the enhancement.
    """
    return 1 if usable_cores() <= STAGES else 0


def threads_beside_codecs() -> int:
    """For the enhancement, which is about a third of a job's work."""
    return -(-usable_cores() // STAGES)
