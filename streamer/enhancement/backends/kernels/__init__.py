"""`models.restorer` and `models.relighting.apply_tone` for CPUs, fused into one sweep down the frame.

Rows move through rings that stay in the cache, so each byte of the frame is fetched once and written once.
The kernels are serial and release the GIL; Numba's default thread pool aborts when two feeds use it at once.
"""
