"""Bind the RPCs of `inference.GRPCInferenceService` to gRPC: tokens in, status codes out."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, NoReturn

import grpc

from ...detector.errors import InputError
from ..backends import QUESTIONS, Backend
from ..credentials import Tokens
from ..dataplane.plane import Inference
from ..errors import OverloadedError, UnsupportedError, is_fault, status_of
from ..monitoring.log import Log
from ..records import Call
from .health import Health
from .protocol.messages import SERVICE, message_class
from .read_limiter import Intake
from .streaming import Stream

_Context = grpc.aio.ServicerContext[bytes, bytes]
_Rpc = Callable[[bytes, Call], Awaitable[bytes]]

_PREFIX = f"/{SERVICE.full_name}/"
_LACKING = {
    "Repository": "bundles are named when it starts, and reloaded when their files change",
    "SharedMemory": "it must see each input's values; send them in the request",
    "Trace": "it keeps no traces; ask the model server itself",
    "Log": "its log has no settings; ask the model server itself",
}


class Servicer(grpc.GenericRpcHandler):
    """Handlers take and give bytes, so that what is passed on is not changed by a parser."""

    def __init__(
        self,
        inference: Inference,
        backend: Backend,
        health: Health,
        *,
        tokens: Tokens | None,
        stopping: asyncio.Event,
        log: Log,
    ) -> None:
        self._inference, self._health = inference, health
        self._tokens, self._stopping, self._log = tokens, stopping, log
        self._intake = Intake()
        self._handlers = {
            "ServerLive": self._unary(self._live, public=True),
            "ServerReady": self._unary(self._ready, public=True),
            "ModelInfer": self._unary(self._infer),
            "ModelStreamInfer": grpc.stream_stream_rpc_method_handler(self._stream),
            **{name: self._unary(partial(backend.describe, name)) for name in QUESTIONS},
        }

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if not details.method.startswith(_PREFIX):
            return None
        name = details.method.removeprefix(_PREFIX)
        return self._handlers.get(name) or self._unary(partial(_refuse, name))

    async def _live(self, payload: bytes, call: Call) -> bytes:
        return bytes(message_class("ServerLiveResponse")(live=True).SerializeToString())

    async def _ready(self, payload: bytes, call: Call) -> bytes:
        answer = message_class("ServerReadyResponse")(ready=self._health.ready)
        return bytes(answer.SerializeToString())

    async def _infer(self, payload: bytes, call: Call) -> bytes:
        response = await self._inference.answer(self._inference.parse(payload), payload, call)
        return bytes(response.SerializeToString())

    async def _stream(self, payloads: AsyncIterator[bytes], context: _Context) -> None:
        call = _call_of(context)

        async def checked() -> AsyncIterator[bytes]:
            async for payload in payloads:
                self._require_token(call)  # A stream can outlive its token.
                yield payload

        try:
            self._require_token(call)
            stream = Stream(self._inference, call, lambda error: self._status(error)[1])
            await stream.serve(checked(), context.write, self._stopping)
            return
        except Exception as error:
            if context.done():
                return
            status = self._status(error)
        await context.abort(*status)

    def _unary(self, rpc: _Rpc, *, public: bool = False) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """On the wire a plain call is a stream of one. As a stream, it is read when asked for.

        A `public` one needs no token, and its message is never read.
        """

        async def answer(_: AsyncIterator[bytes], context: _Context) -> bytes:
            call = _call_of(context)
            try:
                response = await rpc(b"" if public else await self._read(context, call), call)
            except Exception as error:
                code, message = self._status(error)
                # Unlike abort, this raises nothing that would keep the request in a traceback.
                context.set_code(code)
                context.set_details(message)
                response = b""
            if call.trailing:
                context.set_trailing_metadata(tuple(call.trailing))
            return response

        return grpc.stream_unary_rpc_method_handler(answer)

    async def _read(self, context: _Context, call: Call) -> bytes:
        self._require_token(call)
        try:
            payload = await self._intake.read(context.read)
        except OverloadedError:
            self._inference.count_unread(grpc.StatusCode.RESOURCE_EXHAUSTED)
            raise
        if not isinstance(payload, bytes):
            raise InputError("the call has no message")
        return payload

    def _require_token(self, call: Call) -> None:
        if self._tokens:
            self._tokens.require(call)

    def _status(self, error: Exception) -> tuple[grpc.StatusCode, str]:
        if is_fault(error):
            self._log.fault(error)
        return status_of(error)


def _call_of(context: _Context) -> Call:
    left: float | None = context.time_remaining()
    deadline = None if left is None else time.monotonic() + left
    return Call(context.peer(), tuple(context.invocation_metadata() or ()), deadline)


async def _refuse(name: str, payload: bytes, call: Call) -> NoReturn:
    known = (reason for part, reason in _LACKING.items() if part in name)
    raise UnsupportedError(
        f"the sidecar does not answer {name}: {next(known, 'it knows no such RPC')}"
    )
