FROM python:3.12-slim

# PyPI's torch would bring gigabytes of CUDA.
RUN --mount=target=/source,rw \
    pip install --no-cache-dir uv && uv pip install --system --no-cache --torch-backend=cpu /source

RUN useradd --create-home streamer && install -d -o streamer /data/recordings
USER streamer
WORKDIR /data
ENTRYPOINT ["streamer"]
