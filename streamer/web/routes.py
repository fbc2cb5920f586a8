"""What each URL answers."""

from contextlib import aclosing, suppress
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import WSMsgType, web
from prometheus_client.aiohttp import make_aiohttp_handler

from streamer.errors import UsageError
from streamer.jobs.live.monitor import FeedMonitor
from streamer.media.formats import LiveFrame
from streamer.schema import Schema
from streamer.sinks.preview import Preview
from streamer.web.access import add_headers, guard
from streamer.web.metrics import registry_of

PAGE = Path(__file__).with_name("page")
ASSETS = {"page.js": "text/javascript", "page.css": "text/css", "icon.svg": "image/svg+xml"}
LARGEST_REQUEST = 4096  # bytes
PART_HEAD = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"

MONITORS = web.AppKey("monitors", list[FeedMonitor])
routes = web.RouteTableDef()


def make_app(monitors: list[FeedMonitor], token: str | None) -> web.Application:
    """Feeds may be added to `monitors` and removed from it, in place, at any time."""
    app = web.Application(middlewares=[guard(token)], client_max_size=LARGEST_REQUEST)
    app[MONITORS] = monitors
    app.on_response_prepare.append(add_headers)
    app.add_routes(routes)
    app.router.add_get("/metrics", make_aiohttp_handler(registry_of(monitors)))
    # The page passes the token on in its own requests. Whoever is given the page has shown it already.
    query = f"?{urlencode({'token': token})}" if token else ""
    _add_text(app, "/", (PAGE / "index.html").read_text("utf-8").replace("{query}", query), "text/html")
    for name, kind in ASSETS.items():
        _add_text(app, f"/{name}", (PAGE / name).read_text("utf-8"), kind)
    return app


def _add_text(app: web.Application, path: str, text: str, kind: str) -> None:
    async def answer(request: web.Request) -> web.Response:
        return web.Response(text=text, content_type=kind)

    app.router.add_get(path, answer)


def _monitor(request: web.Request) -> FeedMonitor:
    for monitor in request.app[MONITORS].copy():
        if monitor.name == request.match_info["name"]:
            return monitor
    raise web.HTTPNotFound(text="No feed has that name. /feeds.json lists them.\n")


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    statuses = [monitor.status for monitor in request.app[MONITORS].copy()]
    is_healthy = all(status.is_healthy for status in statuses)
    feeds = {status.name: {"state": status.state, "problems": status.problems} for status in statuses}
    return web.json_response({"healthy": is_healthy, "feeds": feeds}, status=200 if is_healthy else 503)


@routes.get("/feeds.json")
async def all_statuses(request: web.Request) -> web.Response:
    return web.json_response([asdict(monitor.status) for monitor in request.app[MONITORS].copy()])


@routes.get("/feeds/{name:[^/]+}.json")
async def one_status(request: web.Request) -> web.Response:
    return web.json_response(asdict(_monitor(request).status))


@routes.patch("/feeds/{name:[^/]+}.json")
async def change(request: web.Request) -> web.Response:
    monitor = _monitor(request)
    try:
        wanted = await request.json()
        if not isinstance(wanted, dict) or not wanted:
            raise UsageError("it names no control")
        monitor.job.controls = monitor.job.controls.changed(**wanted)
    except (ValueError, LookupError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f'Send JSON like {{"strength": 0.5}}: {error}\n') from None
    return web.json_response(asdict(monitor.status))


@routes.get("/feeds/{name:[^/]+}.jpg")
async def snapshot(request: web.Request) -> web.Response:
    preview = _monitor(request).preview
    if (frame := preview.latest) is None:
        raise web.HTTPServiceUnavailable(text="This feed has no picture.\n", headers={"Retry-After": "1"})
    return web.Response(body=await preview.jpeg(frame), content_type="image/jpeg")


@routes.get("/feeds/{name:[^/]+}.mjpeg")
async def stream(request: web.Request) -> web.StreamResponse:
    preview = _monitor(request).preview
    if preview.has_ended:
        raise web.HTTPGone(text="This feed has ended.\n")
    response = web.StreamResponse(headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
    with suppress(ConnectionError):
        await response.prepare(request)
        if request.method == "HEAD":
            return response
        async with aclosing(preview.frames()) as frames:
            async for frame in frames:
                jpeg = await preview.jpeg(frame)
                await response.write(PART_HEAD % len(jpeg) + jpeg + b"\r\n")
    return response


class _FrameRequest(Schema):
    width: int


@routes.get("/feeds/{name:[^/]+}.ws")
async def pairs(request: web.Request) -> web.WebSocketResponse:
    """For the page, since a browser opens only six HTTP connections to a host, and hundreds of these.

    Each request is answered with one frame, so none is ever waiting in a buffer.
    """
    preview = _monitor(request).preview
    socket = web.WebSocketResponse(compress=False, max_msg_size=LARGEST_REQUEST)
    with suppress(ConnectionError, ValueError, StopAsyncIteration):
        await socket.prepare(request)
        async with aclosing(preview.frames()) as frames:
            while (message := await socket.receive()).type is WSMsgType.TEXT:
                wanted = _FrameRequest.model_validate_json(message.data)
                await socket.send_bytes(await _pair(preview, await anext(frames), wanted))
    return socket


async def _pair(preview: Preview, frame: LiveFrame, wanted: _FrameRequest) -> bytes:
    """The result's length in four bytes, the result, and its original."""
    result, original = await preview.jpeg(frame, wanted.width), frame.original
    pair = len(result).to_bytes(4, "big") + result
    # A "No signal" has no original, and with --compare it is in the result already.
    if original and (original.width, original.height) == (frame.width, frame.height):
        pair += await preview.jpeg(original, wanted.width, is_original=True)
    return pair
