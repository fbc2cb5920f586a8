# The feeds of compose.yaml. After a change: docker compose kill -s HUP streamer
defaults:
  config: surveillance

feeds:
  # Something to see at once. Remove it when you have a camera here.
  sample:
    source: samples/dark.mp4
    loop: true
    outputs:
      - rtsp://streamer:{STREAMER_TOKEN}@mediamtx:8554/sample
      - recordings/%Y-%m-%d/sample.mp4
    keep: 1h

  # porch:
  #   source: rtsp://admin:{PORCH_PASSWORD}@192.168.1.20/live
  #   outputs:
  #     - rtsp://streamer:{STREAMER_TOKEN}@mediamtx:8554/porch
  #     - recordings/%Y-%m-%d/porch.mp4
  #   keep: 7d
