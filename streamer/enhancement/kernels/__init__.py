"""The full-size pass for CPUs: `reference`, fused into one sweep down the planes.

Rows move through small rings that stay in the cache, so each byte of the frame is fetched once and
written once. The kernels are serial and release the GIL; Numba's default thread pool aborts when two
feeds use it at once.

Numba's cache notices changes to `sweep.py` alone. After changing another file that the kernels use,
even a constant in `noise.py` or `grid.py`, change that one too.

`sampling.py` and `measures.py` are apart from the sweep: they serve the planner, on every device.
Each has a cache of its own, which does not notice changes to `vectors.py` either.
"""
