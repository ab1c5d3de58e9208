"""Send requests to a model with one float32 input, by either protocol, and note how each ends."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice
from typing import Any

import aiohttp
import grpc
import numpy as np

from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import (
    INFER,
    Message,
    ModelInferRequest,
    ModelInferResponse,
)
from nccr.serving.http.documents import (
    HEADER_LENGTH,
    json_length,
    parse_document,
    read_output,
    serialise_document,
    tensor_document,
)
from nccr.serving.http.statuses import status_of_code

MODEL = "model"
_STREAMED_BYTES = 2**20
_VERDICT = ("nccr_scored", "nccr_flagged", "nccr_probing")
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


@dataclass(frozen=True)
class Payload:
    """One request, in the form of each protocol."""

    x: Array
    model: str = MODEL
    id: str = ""
    name: str = "image"
    as_json: bool = False
    """Over HTTP, the tensors are binary unless this is set."""

    @cached_property
    def message(self) -> bytes:
        tensor = {"name": self.name, "datatype": "FP32", "shape": self.x.shape}
        message = ModelInferRequest(
            model_name=self.model,
            id=self.id,
            inputs=[tensor],
            raw_input_contents=[self.x.tobytes()],
        )
        return bytes(message.SerializeToString())

    @cached_property
    def body(self) -> tuple[bytes, dict[str, str]]:
        """With its headers."""
        binary = not self.as_json
        document = {"id": self.id, "inputs": [tensor_document(self.name, self.x, binary=binary)]}
        wanted = {"parameters": {"binary_data_output": True}} if binary else {}
        return serialise_document(document | wanted, "inputs")


@dataclass(frozen=True)
class Reply:
    """What an answer says, whichever protocol brought it."""

    id: str
    logits: Array
    scored: bool
    flagged: bool
    probing: bool

    @staticmethod
    def of_message(response: Message) -> "Reply":
        values = np.frombuffer(response.raw_output_contents[0], np.float32)
        verdict = (response.parameters[name].bool_param for name in _VERDICT)
        return Reply(response.id, values.reshape(tuple(response.outputs[0].shape)), *verdict)

    @staticmethod
    def of_body(body: bytes, length: str | None) -> "Reply":
        document = parse_document(body, json_length(length, body), "outputs")
        logits = read_output(document["outputs"][0])
        assert logits is not None
        verdict = (bool(document.get("parameters", {}).get(name)) for name in _VERDICT)
        return Reply(document.get("id", ""), logits, *verdict)


@dataclass(frozen=True)
class RequestOutcome:
    """How one request ended. HTTP's codes have gRPC's names, and a broken connection is LOST."""

    code: str
    start: float
    seconds: float
    read: Callable[[], Reply] | None = None
    """An answer is decoded only when asked for, so that a load costs its sender little."""

    @property
    def scored(self) -> bool:
        return self.read is not None and self.read().scored


class GrpcClient:
    """A ModelInfer client that turns errors into outcomes."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self.channel = channel
        self._infer: Any = channel.unary_unary(INFER)

    async def send(self, payload: Payload, *, timeout: float = 60) -> RequestOutcome:
        return await self.send_bytes(payload.message, timeout=timeout)

    async def send_bytes(self, message: bytes, **options: Any) -> RequestOutcome:
        start = time.monotonic()
        try:
            answer = await self._infer(message, **options)
        except grpc.aio.AioRpcError as error:
            return RequestOutcome(error.code().name, start, time.monotonic() - start)

        def read() -> Reply:
            return Reply.of_message(ModelInferResponse.FromString(answer))

        return RequestOutcome("OK", start, time.monotonic() - start, read)

    async def is_live(self, timeout: float) -> bool:
        check: Any = self.channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            await check(b"", timeout=timeout)
        except grpc.RpcError:
            return False
        return True


class HttpClient:
    """The same over HTTP, where requests that overlap each need a connection."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def send(self, payload: Payload, *, timeout: float = 60) -> RequestOutcome:
        return await self.post(payload.model, *payload.body, timeout=timeout)

    async def post(
        self, model: str, body: bytes, headers: dict[str, str], *, timeout: float = 60
    ) -> RequestOutcome:
        start, path = time.monotonic(), f"/v2/models/{model}/infer"
        data = body if len(body) < _STREAMED_BYTES else io.BytesIO(body)
        try:
            async with (
                asyncio.timeout(timeout),
                self._session.post(path, data=data, headers=headers) as response,
            ):
                answer = await response.read()
        except TimeoutError:
            code = "DEADLINE_EXCEEDED"
        except aiohttp.ClientError as error:
            code = "UNAVAILABLE" if isinstance(error, aiohttp.ClientConnectorError) else "LOST"
        else:
            if response.status == 200:
                read = partial(Reply.of_body, answer, response.headers.get(HEADER_LENGTH))
                return RequestOutcome("OK", start, time.monotonic() - start, read)
            code = status_of_code(response.status).name
        return RequestOutcome(code, start, time.monotonic() - start)

    async def is_live(self, timeout: float) -> bool:
        try:
            async with asyncio.timeout(timeout), self._session.get("/v2/health/live") as response:
                return response.status == 200
        except (TimeoutError, aiohttp.ClientError):
            return False


InferenceClient = GrpcClient | HttpClient


@asynccontextmanager
async def connect(address: str) -> AsyncIterator[InferenceClient]:
    """Each client has connections of its own. A URL gets an HTTP client."""
    if address.startswith("http://"):
        connector, patient = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(address, connector=connector, timeout=patient) as session:
            yield HttpClient(session)
    else:
        async with grpc.aio.insecure_channel(address, OPTIONS) as channel:
            yield GrpcClient(channel)


async def in_turns(
    addresses: Sequence[str], clients: int, turn: Callable[[InferenceClient, int], Awaitable[bool]]
) -> None:
    """The clients share the addresses out. Each takes numbered turns until one gives False."""
    numbers = iter(range(10**7))

    async def work(address: str) -> None:
        async with connect(address) as client:
            for number in numbers:
                if not await turn(client, number):
                    return

    await asyncio.gather(*map(work, islice(cycle(addresses), clients)))


async def at_rate(
    rate: float, seconds: float, send: Callable[[int], Awaitable[RequestOutcome]]
) -> list[RequestOutcome]:
    """Send on a schedule, whether or not earlier requests have been answered."""
    start, sent = time.monotonic(), []
    for number in range(round(rate * seconds)):
        await asyncio.sleep(max(start + number / rate - time.monotonic(), 0))
        sent.append(asyncio.ensure_future(send(number)))
    return await asyncio.gather(*sent)
