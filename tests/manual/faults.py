"""A benchmark, and no test: `streamer serve` meets a thousand faults, and must recover and not grow.

    MEDIAMTX=path/to/mediamtx python -m tests.manual.faults [FAULTS]

Each feed reads RTSP with sound, publishes it again, and records in pruned segments, through relays that
cause the faults. The command runs in this process, so that glibc can say how much memory is really in use.
"""

import asyncio
import ctypes
import itertools
import os
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import psutil

from streamer import cli
from tests.support.rig import PATIENCE, Camera, Server, free_ports
from tests.support.served import Client, feeds_file

FEEDS, ROWS = 8, 10
CAMERAS = [((160, 96), "pcm_mulaw"), ((128, 128), "aac")]


class Relay:
    """A link to one of some servers, in turn."""

    def __init__(self, port, servers):
        self.port, self._targets = port, itertools.cycle(server.ports["rtsp"] for server in servers)
        self._target, self._ends = next(self._targets), set()
        self._is_refusing, self._frozen_until = False, 0
        self.carried = 0  # chunks, since the last connection was made

    async def listen(self):
        self._listener = await asyncio.start_server(self._connect, "127.0.0.1", self.port)

    async def _connect(self, reader, writer):
        if self._is_refusing:
            return writer.transport.abort()
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._ends |= {writer, far_writer}
        self.carried = 0
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                await asyncio.sleep(self._frozen_until - time.monotonic())
                writer.write(data)
                self.carried += 1
        writer.close()
        self._ends.discard(writer)

    async def cut(self):
        for end in self._ends.copy():
            end.transport.abort()
        await asyncio.sleep(0.1)

    async def refuse(self):
        self._is_refusing = True
        await self.cut()
        await asyncio.sleep(1)
        self._is_refusing = False

    async def garble(self):
        for end in self._ends:
            end.write(random.randbytes(3000))

    async def change_server(self):
        self._target = next(self._targets)
        await self.cut()

    async def freeze(self, seconds):
        self._frozen_until = time.monotonic() + seconds
        await asyncio.sleep(seconds)


def faults_of(source, output):
    return [
        source.cut,
        source.refuse,
        source.garble,
        source.change_server,  # whose camera has another size and another codec of sound
        lambda: source.freeze(1),
        lambda: source.freeze(5),  # longer than the reader waits
        output.cut,
        output.refuse,
        output.garble,
        lambda: asyncio.gather(output.cut(), output.freeze(8)),  # in the handshake, which ends the child
    ]


async def recovery(client, name, relays):
    """Until both links carry data again, and the feed says that all is well."""
    for relay in relays:
        relay.carried = 0
    async with asyncio.timeout(PATIENCE):
        while True:
            await asyncio.sleep(0.2)
            if all(relay.carried > 30 for relay in relays):
                status = await asyncio.to_thread(client.status, name)
                if status.state == "live" and not status.problems:
                    return


def footprint(others):
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = type("Info", (ctypes.Structure,), {"_fields_": [("sizes", ctypes.c_size_t * 10)]})
    _, _, _, _, mapped, _, _, in_use, free, _ = mallinfo().sizes
    process = psutil.Process()
    children = [child.memory_info().rss for child in process.children() if child.pid not in others]
    return (
        f"resident {process.memory_info().rss / 1e6:.1f} MB, allocated {(mapped + in_use) / 1e6:.1f} MB, "
        f"kept by malloc {free / 1e6:.1f} MB, {sys.getallocatedblocks()} Python blocks, "
        f"{process.num_threads()} threads, {process.num_fds()} files, "
        f"{len(children)} children of up to {max(children) / 1e6:.1f} MB"
    )


async def inject(count, links, client, others):
    async def harass(name, relays, faults):
        for fault in itertools.islice(faults, count // ROWS // FEEDS + (name < count // ROWS % FEEDS)):
            await fault()
            await recovery(client, str(name), relays)

    try:
        for relay in itertools.chain(*links):
            await relay.listen()
        await asyncio.gather(*(recovery(client, str(name), relays) for name, relays in enumerate(links)))
        turns = [itertools.cycle(random.sample(kinds := faults_of(*link), len(kinds))) for link in links]
        started = time.monotonic()
        for row in range(1, ROWS + 1):
            await asyncio.gather(*map(harass, itertools.count(), links, turns))
            print(f"{row * (count // ROWS)} faults, {time.monotonic() - started:.0f} s: {footprint(others)}")
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def main(count):
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        servers = [Server(Path(folder)) for _ in CAMERAS]
        cameras = [Camera(server, "in", *camera) for server, camera in zip(servers, CAMERAS, strict=True)]
        for each in (*servers, *cameras):
            stack.callback(each.kill)
        page, *ports = free_ports(1 + 2 * FEEDS)
        links = [(Relay(ports.pop(), servers), Relay(ports.pop(), servers[:1])) for _ in range(FEEDS)]

        def through(relay, path):
            return servers[0].url(path).replace(f":{servers[0].ports['rtsp']}/", f":{relay.port}/")

        recorded = {"fps": 10, "segment": 5, "keep": "30s"}
        feeds = {
            str(n): {"source": through(source, "in"), "outputs": [through(output, n), f"{n}.mp4"], **recorded}
            for n, (source, output) in enumerate(links)
        }
        others = {each.process.pid for each in (*servers, *cameras)}
        pool = stack.enter_context(ThreadPoolExecutor(1))
        injected = pool.submit(asyncio.run, inject(count, links, Client(page), others))
        print("exit code", cli.main(["serve", str(feeds_file(**feeds)), "--port", str(page), "--quiet"]))
        injected.result()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
