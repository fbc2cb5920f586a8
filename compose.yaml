# streamer beside MediaMTX. The cameras are in docker/feeds.yaml; docs/serve.md has the steps.
name: streamer

services:
  streamer:
    build: .
    command: serve docker/feeds.yaml --host 0.0.0.0
    env_file:
      - path: .env # the cameras' passwords, and TZ
        required: false
    environment:
      STREAMER_TOKEN: &token ${STREAMER_TOKEN:?put a password of 16 or more letters and digits in .env}
    ports:
      - 8480:8480 # the page
    volumes:
      - ./docker:/data/docker:ro
      - ./samples:/data/samples:ro
      - recordings:/data/recordings
    depends_on: [mediamtx]
    init: true
    restart: unless-stopped

  mediamtx:
    image: bluenviron/mediamtx:1.17.1
    environment:
      MTX_AUTHINTERNALUSERS_0_PASS: *token
    ports:
      - 8554:8554 # RTSP, for Frigate and VLC
      - 8888:8888 # HLS, for browsers
    volumes:
      - ./docker/mediamtx.yml:/mediamtx.yml:ro
    restart: unless-stopped

volumes:
  recordings:
