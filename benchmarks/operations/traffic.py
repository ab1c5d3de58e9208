"""Send requests to a model with one float32 input, and note how each ends."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np

from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import (
    SERVICE,
    Message,
    ModelInferRequest,
    ModelInferResponse,
)

MODEL = "model"
INFER = f"/{SERVICE.full_name}/ModelInfer"
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


def request(x: Array, *, model: str = MODEL, request_id: str = "", name: str = "image") -> bytes:
    tensor = {"name": name, "datatype": "FP32", "shape": x.shape}
    message = ModelInferRequest(
        model_name=model, id=request_id, inputs=[tensor], raw_input_contents=[x.tobytes()]
    )
    return bytes(message.SerializeToString())


def logits(response: Message) -> Array:
    values = np.frombuffer(response.raw_output_contents[0], np.float32)
    return values.reshape(tuple(response.outputs[0].shape))


@dataclass(frozen=True)
class RequestOutcome:
    """How one request ended: its status code, its times, and its response if it got one."""

    code: str
    start: float
    seconds: float
    response: Message

    @property
    def scored(self) -> bool:
        return self.code == "OK" and self.response.parameters["nccr_scored"].bool_param


class InferenceClient:
    """A ModelInfer client that turns errors into outcomes."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.channel = channel
        self._infer: Any = channel.unary_unary(INFER)

    async def send(self, payload: bytes, *, timeout: float = 60, **options: Any) -> RequestOutcome:
        start = time.monotonic()
        try:
            answer = await self._infer(payload, timeout=timeout, **options)
        except grpc.aio.AioRpcError as error:
            return RequestOutcome(error.code().name, start, time.monotonic() - start, None)
        return RequestOutcome(
            "OK", start, time.monotonic() - start, ModelInferResponse.FromString(answer)
        )


@asynccontextmanager
async def connect(address: str) -> AsyncIterator[InferenceClient]:
    """Each client has a connection of its own."""
    async with grpc.aio.insecure_channel(address, OPTIONS) as channel:
        yield InferenceClient(channel)


async def in_turns(
    address: str, clients: int, turn: Callable[[InferenceClient, int], Awaitable[bool]]
) -> None:
    """Each client takes numbered turns, one after another, until one gives False."""
    numbers = iter(range(10**7))

    async def work() -> None:
        async with connect(address) as client:
            for number in numbers:
                if not await turn(client, number):
                    return

    await asyncio.gather(*(work() for _ in range(clients)))


async def at_rate(
    rate: float, seconds: float, send: Callable[[int], Awaitable[RequestOutcome]]
) -> list[RequestOutcome]:
    """Send on a schedule, whether or not earlier requests have been answered."""
    start, sent = time.monotonic(), []
    for number in range(round(rate * seconds)):
        await asyncio.sleep(max(start + number / rate - time.monotonic(), 0))
        sent.append(asyncio.ensure_future(send(number)))
    return await asyncio.gather(*sent)
