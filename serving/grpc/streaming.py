"""A stream's requests overlap, so that they can be batched, and its answers keep their order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine

from ..errors import Status, StatusError
from ..limits import MAX_STREAM_REQUESTS
from .relay import ClientStream, UpstreamStream

Answering = asyncio.Task[list[bytes]]


async def serve_stream(
    payloads: AsyncIterator[bytes],
    answer: Callable[[bytes, Answering | None], Coroutine[None, None, list[bytes]]],
    client: ClientStream,
    upstream: UpstreamStream | None,
    stopping: asyncio.Event,
    *,
    window: int = MAX_STREAM_REQUESTS,
) -> None:
    """`answer` gets each payload, and the task that is answering the one before it.

    It gives no message for a payload that it has put into `upstream`. On `stopping`, what has been
    read is answered and the stream ends, so the client reconnects.
    """
    tasks: asyncio.Queue[Answering | None] = asyncio.Queue()
    room = asyncio.Semaphore(window)

    async def read() -> None:
        previous = None
        await room.acquire()
        async for payload in payloads:
            previous = asyncio.create_task(answer(payload, previous))
            tasks.put_nowait(previous)
            await room.acquire()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: tasks.put_nowait(None))
    ends = (stopping, upstream.ended) if upstream else (stopping,)
    stoppers = [asyncio.create_task(end.wait()) for end in ends]
    for stopper in stoppers:
        stopper.add_done_callback(lambda _: reader.cancel())
    try:
        while task := await tasks.get():
            for message in await task:
                await client.write(message)
            room.release()
        if not reader.cancelled():
            reader.result()
        if upstream:
            await upstream.finish()
        if reader.cancelled() and stopping.is_set():
            raise StatusError(
                Status.UNAVAILABLE, "nccr: the sidecar is stopping; open a new stream"
            )
    finally:
        for stopper in stoppers:
            stopper.cancel()
        while not tasks.empty():
            if task := tasks.get_nowait():
                task.cancel()
        if upstream:
            upstream.cancel()
