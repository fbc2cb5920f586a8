#!/usr/bin/env bash
# Sets everything up, and runs the tests. Arguments go to pytest.
set -eo pipefail
cd "$(dirname "$0")/.."
EXTRAS=test
source .ci/environment.sh

# Otherwise torch's idle threads spin, and beside the tests' servers that makes it many times slower.
OMP_WAIT_POLICY=PASSIVE python -m pytest "$@"
