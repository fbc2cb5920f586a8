"""What restores and relights every pixel: `cpu` with kernels of its own, and `tensors` with torch."""
