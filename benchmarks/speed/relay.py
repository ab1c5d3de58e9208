"""A relay on loopback that stands in for a link with delay."""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvloop

ROUND_TRIP_SECONDS = 0.03
_CHUNK_BYTES = 2**22


@contextmanager
def delayed(address: str) -> Iterator[str]:
    """Yields an address that leads to this one, through a child process."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, str(listener.fileno()), address]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as relay:
            try:
                yield f"127.0.0.1:{listener.getsockname()[1]}"
            finally:
                relay.kill()


def _relay(listener: socket.socket, address: str) -> None:
    """Each byte takes half the round trip in each direction, however many are on their way."""
    host, _, port = address.rpartition(":")

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        on_its_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def deliver() -> None:
            while True:
                due, chunk = await on_its_way.get()
                await asyncio.sleep(max(due - time.monotonic(), 0))
                writer.write(chunk)

        delivering = asyncio.create_task(deliver())
        with suppress(ConnectionError):
            while chunk := await reader.read(_CHUNK_BYTES):
                on_its_way.put_nowait((time.monotonic() + ROUND_TRIP_SECONDS / 2, chunk))
        delivering.cancel()
        writer.close()

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection(host, int(port), limit=_CHUNK_BYTES)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    async def serve() -> None:
        await (await asyncio.start_server(join, sock=listener, limit=_CHUNK_BYTES)).serve_forever()

    uvloop.run(serve())


if __name__ == "__main__":
    _relay(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
