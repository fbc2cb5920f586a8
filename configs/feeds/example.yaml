# For `streamer serve`. Copy it, and put in your own cameras; docs/serve.md explains each key.

# For every feed, unless it says otherwise.
defaults:
  config: surveillance

feeds:
  # On the page, and at /feeds/garden.mjpeg and /feeds/garden.jpg.
  garden:
    source: rtsp://192.168.1.21/live

  # Also recorded for a week, and published again. {NAME} stands for an environment variable.
  porch:
    source: rtsp://admin:{PORCH_PASSWORD}@192.168.1.20/live
    outputs:
      - "%Y-%m-%d/porch.mp4"
      - rtsp://127.0.0.1:8554/porch
    keep: 7d
    strength: 0.8

  # A webcam on this machine.
  desk:
    camera: 0
    size: 640x360
