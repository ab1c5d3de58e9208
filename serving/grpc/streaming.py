"""ModelStreamInfer: requests overlap, so that they can be batched, and answers keep their order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

from ..dataplane.plane import Inference
from ..errors import StoppingError
from ..limits import MAX_STREAM_REQUESTS
from ..records import Call
from .protocol.messages import Message, message_class

_Response = message_class("ModelStreamInferResponse")


class Stream:
    """`explain` turns an error into the message that the client sees."""

    def __init__(
        self, inference: Inference, call: Call, explain: Callable[[Exception], str]
    ) -> None:
        self._inference, self._call, self._explain = inference, call, explain
        self._answers: asyncio.Queue[asyncio.Task[bytes] | None] = asyncio.Queue()
        self._room = asyncio.Semaphore(MAX_STREAM_REQUESTS)

    async def serve(
        self,
        payloads: AsyncIterator[bytes],
        write: Callable[[bytes], Awaitable[None]],
        stopping: asyncio.Event,
    ) -> None:
        """On `stopping`, answer what has been read and end, so that the client reconnects."""
        reader = asyncio.create_task(self._read(payloads))
        reader.add_done_callback(lambda _: self._answers.put_nowait(None))
        stopper = asyncio.create_task(stopping.wait())
        stopper.add_done_callback(lambda _: reader.cancel())
        try:
            while answer := await self._answers.get():
                await write(await answer)
                self._room.release()
            if reader.cancelled():
                raise StoppingError("nccr: the sidecar is stopping; open a new stream")
            reader.result()
        finally:
            stopper.cancel()
            while not self._answers.empty():
                if answer := self._answers.get_nowait():
                    answer.cancel()

    async def _read(self, payloads: AsyncIterator[bytes]) -> None:
        previous = None
        await self._room.acquire()
        async for payload in payloads:
            previous = asyncio.create_task(self._answer(payload, previous))
            self._answers.put_nowait(previous)
            await self._room.acquire()

    async def _answer(self, payload: bytes, previous: "asyncio.Task[bytes] | None") -> bytes:
        request: Message = None
        try:
            request = self._inference.parse(payload)
            if previous and "sequence_id" in request.parameters:
                await asyncio.wait([previous])  # A stateful upstream needs them in order.
            answer = _Response(
                infer_response=await self._inference.answer(request, payload, self._call)
            )
        except Exception as error:
            answer = _Response(error_message=self._explain(error) or "the upstream failed")
            answer.infer_response.id = "" if request is None else request.id
        answer.infer_response.parameters["triton_final_response"].bool_param = True
        return bytes(answer.SerializeToString())
