"""A stream's requests overlap, so that they can be batched, and its answers keep their order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine

from ..errors import Status, StatusError
from ..limits import MAX_STREAM_REQUESTS


async def serve_stream(
    payloads: AsyncIterator[bytes],
    answer: Callable[[bytes, asyncio.Task[bytes] | None], Coroutine[None, None, bytes]],
    write: Callable[[bytes], Awaitable[None]],
    stopping: asyncio.Event,
) -> None:
    """`answer` gets each payload, and the task that is answering the one before it.

    On `stopping`, what has been read is answered and the stream ends, so the client reconnects.
    """
    tasks: asyncio.Queue[asyncio.Task[bytes] | None] = asyncio.Queue()
    room = asyncio.Semaphore(MAX_STREAM_REQUESTS)

    async def read() -> None:
        previous = None
        await room.acquire()
        async for payload in payloads:
            previous = asyncio.create_task(answer(payload, previous))
            tasks.put_nowait(previous)
            await room.acquire()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: tasks.put_nowait(None))
    stopper = asyncio.create_task(stopping.wait())
    stopper.add_done_callback(lambda _: reader.cancel())
    try:
        while task := await tasks.get():
            await write(await task)
            room.release()
        if reader.cancelled():
            message = "nccr: the sidecar is stopping; open a new stream"
            raise StatusError(Status.UNAVAILABLE, message)
        reader.result()
    finally:
        stopper.cancel()
        while not tasks.empty():
            if task := tasks.get_nowait():
                task.cancel()
