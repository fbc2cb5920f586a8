"""A feed as an MJPEG stream, for players."""

from contextlib import aclosing, suppress
from fractions import Fraction

from aiohttp import web

from streamer.web.feeds import feed_of

HEADERS = {
    "Content-Type": "multipart/x-mixed-replace; boundary=frame",
    "X-Accel-Buffering": "no",  # or nginx queues stale frames for a slow viewer
}
PART_HEAD = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
FFMPEG_AGENT, FFMPEG_FPS = "Lavf/", 25
MOST_COPIES = 2 * FFMPEG_FPS  # a reader that was away for longer is not made to catch up

routes = web.RouteTableDef()


@routes.get("/feeds/{name:[^/]+}.mjpeg")
async def stream(request: web.Request) -> web.StreamResponse:
    preview = feed_of(request).preview
    if preview.has_ended:
        raise web.HTTPGone(text="This feed has ended.\n")
    pace = _FFmpegPace() if request.headers.get("User-Agent", "").startswith(FFMPEG_AGENT) else None
    response = web.StreamResponse(headers=HEADERS)
    with suppress(ConnectionError):
        await response.prepare(request)
        if request.method == "HEAD":
            return response
        async with aclosing(preview.frames()) as frames:
            async for frame in frames:
                for _ in range(pace.copies_at(frame.time) if pace else 1):
                    jpeg = await preview.jpeg(frame)
                    await response.write(PART_HEAD % len(jpeg) + jpeg + b"\r\n")
    return response


class _FFmpegPace:
    """MJPEG carries no times, and FFmpeg takes all of it for 25 fps, so that is the rate that it is sent."""

    def __init__(self) -> None:
        self._start: Fraction | None = None
        self._sent = 0

    def copies_at(self, time: Fraction) -> int:
        if self._start is None:
            self._start = time
        due = round((time - self._start) * FFMPEG_FPS) + 1
        copies, self._sent = due - self._sent, due
        return min(copies, MOST_COPIES)
