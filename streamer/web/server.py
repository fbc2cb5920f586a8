"""Runs the web server, on a thread of its own."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from ipaddress import ip_address

from aiohttp import web

from streamer.errors import StreamerError, UsageError
from streamer.jobs.live.monitor import FeedMonitor
from streamer.web.access import read_token
from streamer.web.app import make_app

log = logging.getLogger("streamer")

SEND_BUFFER = 256 * 1024  # bytes; left alone, it grows to hold many seconds of video for a slow viewer
CLOSE_SECONDS = 0.05  # streams never end by themselves, so there is nothing to wait for


class WebServer:
    """Making one checks the request and touches nothing."""

    def __init__(self, monitors: list[FeedMonitor], host: str, port: int) -> None:
        try:
            family, _, _, _, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        except (OSError, UnicodeError):
            raise UsageError(
                "--host takes an address of this machine, such as 0.0.0.0, with no port"
            ) from None
        self._family, self._place = family, place
        self._app = make_app(monitors, read_token(str(place[0])))

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            listener = socket.create_server(self._place, family=self._family)
        except OSError as error:
            place = f"port {self._place[1]!s} of {self._place[0]!s}"
            reason = os.strerror(error.errno or 0)
            raise StreamerError(f"cannot listen on {place} ({reason}): see --port and --host") from None
        with listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
            log.info("the page is at %s", _url(*listener.getsockname()[:2]))
            stop: Future[None] = Future()
            serving = self._serve(listener, stop)
            thread = threading.Thread(target=asyncio.run, args=[serving], name="web", daemon=True)
            thread.start()
            try:
                yield
            finally:
                stop.set_result(None)
                thread.join()

    async def _serve(self, listener: socket.socket, stop: Future[None]) -> None:
        runner = web.AppRunner(
            self._app,
            handler_cancellation=True,  # or a viewer who left would be noticed only at the next frame
            shutdown_timeout=CLOSE_SECONDS,
            access_log=None,  # an address may hold the token
            logger=log,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            await asyncio.wrap_future(stop)
        finally:
            await runner.cleanup()


def _url(address: str, port: int) -> str:
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
