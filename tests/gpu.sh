#!/usr/bin/env bash
# On a machine with an NVIDIA GPU: every CUDA test, and then the benchmark, plain and accelerated.
# It uses the `python` that is on the path, and needs no PyAV. Figures go to the folder given.
set -eo pipefail
figures=$(realpath "${1:-.}")
cd "$(dirname "$0")/.."

python -c "import torch; assert torch.cuda.is_available(), 'torch sees no NVIDIA GPU'"
status=0  # a failure in one part must not cost the others
python -m pytest --noconftest tests/*/test_cuda_*.py tests/bench || status=1
bench=(python -m streamer bench --device cuda --sizes 1080p 4k --rows enhance plain-way pinned-copies)
"${bench[@]}" --json "$figures/plain.json" || status=1
"${bench[@]}" --json "$figures/accelerated.json" --accelerate || status=1
exit $status
