"""A stand-in for a network camera, as a process of its own so that it can be frozen and killed.

    python paced_camera.py URL WIDTH HEIGHT [SOUND_CODEC]

Its dark frames spell their number. Every second the lower half flashes, and there is a beep.
"""

import itertools
import sys
import time
from fractions import Fraction

import av
import numpy as np

FPS = 20
FLASH_FRAMES = 4


def picture(index, size):
    width, height = size
    planes = np.full((height * 3 // 2, width), 128, np.uint8)
    planes[: height // 2] = 20 + 40 * (index >> np.arange(width) * 8 // width & 1)
    planes[height // 2 : height] = 70 if index % FPS < FLASH_FRAMES else 24
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
    frame.pts, frame.time_base = index, Fraction(1, FPS)
    return frame


def is_flash(frame):
    return frame.to_ndarray(format="gray")[frame.height * 3 // 4, frame.width // 2] > 35


def paced(fps=FPS):
    started = time.monotonic()
    for index in itertools.count():
        time.sleep(max(started + index / fps - time.monotonic(), 0))
        yield index


def beep(index, rate):
    tone = np.sin(np.arange(rate // FPS) * 2 * np.pi * 1000 / rate) / 2 * (index % FPS < FLASH_FRAMES)
    sound = av.AudioFrame.from_ndarray(tone[None].astype(np.float32), "flt", "mono")
    sound.sample_rate, sound.pts, sound.time_base = rate, index * rate // FPS, Fraction(1, rate)
    return sound


def publish(url, size, sound_codec=None):
    muxer = "flv" if url.startswith("rtmp") else "rtsp"
    with av.open(url, "w", muxer, container_options={"rtsp_transport": "tcp"}) as output:
        video = output.add_stream("libx264", FPS, {"preset": "ultrafast", "tune": "zerolatency", "g": "4"})
        video.width, video.height = size
        rate = 48000 if sound_codec == "aac" else 8000
        audio = sound_codec and output.add_stream(sound_codec, rate, layout="mono")
        for index in paced():
            output.mux(video.encode(picture(index, size)))
            if audio:
                output.mux(audio.encode(beep(index, rate)))


if __name__ == "__main__":
    publish(sys.argv[1], (int(sys.argv[2]), int(sys.argv[3])), *sys.argv[4:])
