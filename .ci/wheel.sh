#!/usr/bin/env bash
# Builds a wheel and uses it as a user would: with its declared dependencies alone, away from the
# checkout, and beside a `models.py` and a `configs.py` of the user's own.
set -eo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python -m build --outdir "$scratch" . >"$scratch/build.log" 2>&1 || { cat "$scratch/build.log"; exit 1; }
torch_version=$(python -c "import torch; print(torch.__version__.partition('+')[0])")
cd "$scratch"
python -m venv venv
source venv/bin/activate
python -m pip install --quiet "torch==$torch_version" ./*.whl
echo "raise SystemExit('a user\'s own module was imported')" | tee models.py >configs.py

# setuptools leaves out a data file that pyproject.toml does not list, and says nothing.
installed=$(python -c "import streamer; print(*streamer.__path__)")
diff --recursive --exclude=__pycache__ "$checkout/streamer" "$installed"
for command in cameras serve bench evaluate export train; do
    streamer "$command" --help >/dev/null
done

for model in dadnet fcanet; do
    streamer "$checkout/samples/dark.mp4" "$model.mp4" --model "$model" --config gentle
    python - "$checkout/samples/dark.mp4" "$model.mp4" <<'PYTHON'
import sys

import av

def survey(path):
    with av.open(path) as file:
        return [frame.to_ndarray(format="rgb24").mean() for frame in file.decode(video=0)], len(file.streams.audio)

(dark, tracks), (lit, kept_tracks) = map(survey, sys.argv[1:])
assert (len(lit), kept_tracks) == (len(dark), tracks), "frames or sound went missing"
assert sum(lit) > 2 * sum(dark), "the result is not brighter"
PYTHON
done
