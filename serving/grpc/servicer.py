"""The RPCs of `inference.GRPCInferenceService`: check the token, read the message, and answer."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, NoReturn

import grpc

from ...detector.errors import InputError
from ..credentials import Tokens
from ..dataplane import metadata
from ..dataplane.plane import VERSION, DataPlane
from ..errors import OverloadedError, Status, UnsupportedError, is_fault, status_of
from ..monitoring.metrics import UNKNOWN_MODEL
from ..records import Caller
from .health import Readiness
from .protocol.inputs import decode_request
from .protocol.messages import SERVICE, Message, ModelInferResponse, serialise
from .protocol.outputs import add_response
from .protocol.parsing import parse_request
from .read_limiter import ReadLimiter
from .streaming import serve_stream
from .upstream import ForwardedInference, Upstream

_Context = grpc.aio.ServicerContext[bytes, bytes]
_Rpc = Callable[[bytes, Caller], Awaitable[bytes]]

_PREFIX = f"/{SERVICE.full_name}/"
_METADATA_RPCS: dict[str, Callable[[DataPlane, Message], metadata.Fields]] = {
    "ServerMetadata": lambda plane, r: metadata.server_metadata(),
    "RepositoryIndex": lambda plane, r: {"models": metadata.repository_index(plane)},
    "ModelReady": lambda plane, r: {"ready": plane.serves(r.name, r.version)},
    "ModelMetadata": lambda plane, r: metadata.model_metadata(plane.find(r.name, r.version)),
    "ModelConfig": lambda plane, r: {
        "config": metadata.model_config(plane.find(r.name, r.version))
    },
    "ModelStatistics": lambda plane, r: {
        "model_stats": metadata.model_statistics(plane, r.name, r.version)
    },
}
"""From each RPC's request to its response's fields. An upstream answers these itself."""
_WHY_UNSUPPORTED = {
    "Repository": "bundles are named when it starts, and reloaded when their files change",
    "SharedMemory": "it must see each input's values; send them in the request",
    "Trace": "it keeps no traces; ask the model server itself",
    "Log": "its log has no settings; ask the model server itself",
}


class Servicer(grpc.GenericRpcHandler):
    """The RPCs' handlers. They take and give bytes, so that no parser changes what is passed on."""

    def __init__(
        self,
        plane: DataPlane,
        upstream: Upstream | None,
        readiness: Readiness,
        tokens: Tokens | None,
    ) -> None:
        self._plane, self._upstream = plane, upstream
        self._readiness, self._tokens = readiness, tokens
        self._reads = ReadLimiter()
        describe = upstream.ask if upstream else self._describe
        self._handlers = {
            "ServerLive": self._unary(self._live, public=True),
            "ServerReady": self._unary(self._ready, public=True),
            "ModelInfer": self._unary(self._model_infer),
            "ModelStreamInfer": grpc.stream_stream_rpc_method_handler(self._model_stream_infer),
            **{name: self._unary(partial(describe, name)) for name in _METADATA_RPCS},
        }

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if not details.method.startswith(_PREFIX):
            return None
        name = details.method.removeprefix(_PREFIX)
        return self._handlers.get(name) or self._unary(partial(_refuse, name))

    async def _live(self, payload: bytes, caller: Caller) -> bytes:
        return serialise("ServerLiveResponse", live=True)

    async def _ready(self, payload: bytes, caller: Caller) -> bytes:
        return serialise("ServerReadyResponse", ready=self._readiness.ready)

    async def _describe(self, rpc: str, payload: bytes, caller: Caller) -> bytes:
        fields = _METADATA_RPCS[rpc](self._plane, parse_request(f"{rpc}Request", payload))
        return serialise(f"{rpc}Response", **fields)

    async def _model_infer(self, payload: bytes, caller: Caller) -> bytes:
        return bytes((await self._infer(self._parse(payload), payload, caller)).SerializeToString())

    async def _model_stream_infer(self, payloads: AsyncIterator[bytes], context: _Context) -> None:
        caller = _caller_of(context)

        async def authorised() -> AsyncIterator[bytes]:
            async for payload in payloads:
                self._require_token(caller)  # A stream can outlive its token.
                yield payload

        try:
            self._require_token(caller)
            answer = partial(self._infer_in_stream, caller)
            await serve_stream(authorised(), answer, context.write, self._plane.stopping)
            return
        except Exception as error:
            if context.done():
                return
            status = self._status(error)
        await context.abort(*status)

    async def _infer_in_stream(
        self, caller: Caller, payload: bytes, previous: asyncio.Task[bytes] | None
    ) -> bytes:
        """An error becomes this request's `error_message`, and the stream goes on."""
        message: Message = None
        problem = ""
        try:
            message = self._parse(payload)
            if previous and "sequence_id" in message.parameters:
                await asyncio.wait([previous])  # A stateful upstream needs a sequence in order.
            response = await self._infer(message, payload, caller)
        except Exception as error:
            problem = self._status(error)[1] or "the upstream failed"
            response = ModelInferResponse(id="" if message is None else message.id)
        response.parameters["triton_final_response"].bool_param = True
        return serialise("ModelStreamInferResponse", infer_response=response, error_message=problem)

    async def _infer(self, message: Message, payload: bytes, caller: Caller) -> Message:
        upstream = self._upstream
        forwarded = ForwardedInference(upstream, message, payload, caller) if upstream else None
        response = await self._plane.infer(decode_request(message, len(payload), caller, forwarded))
        if forwarded:
            return add_response(forwarded.answer_for_client(), response)
        own = ModelInferResponse(
            model_name=message.model_name, model_version=VERSION, id=message.id
        )
        return add_response(own, response)

    def _parse(self, payload: bytes) -> Message:
        try:
            return parse_request("ModelInferRequest", payload)
        except InputError:
            self._plane.metrics.count_request(UNKNOWN_MODEL, Status.INVALID_ARGUMENT, 0)
            raise

    def _unary(self, rpc: _Rpc, *, public: bool = False) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """Handle a unary call as a stream of one message, which gRPC reads only when asked to.

        A `public` RPC needs no token, and its message is never read.
        """

        async def handle(_: AsyncIterator[bytes], context: _Context) -> bytes:
            caller = _caller_of(context)
            try:
                response = await rpc(b"" if public else await self._read(context, caller), caller)
            except Exception as error:
                code, message = self._status(error)
                # Unlike `abort`, this raises nothing that would keep the request in a traceback.
                context.set_code(code)
                context.set_details(message)
                response = b""
            if caller.trailers:
                context.set_trailing_metadata(tuple(caller.trailers))
            return response

        return grpc.stream_unary_rpc_method_handler(handle)

    async def _read(self, context: _Context, caller: Caller) -> bytes:
        self._require_token(caller)
        try:
            payload = await self._reads.read(context.read)
        except OverloadedError as error:
            self._plane.metrics.count_request(UNKNOWN_MODEL, error.status, 0)
            raise
        if not isinstance(payload, bytes):
            raise InputError("the call has no message")
        return payload

    def _require_token(self, caller: Caller) -> None:
        if self._tokens:
            self._tokens.require(caller)

    def _status(self, error: Exception) -> tuple[grpc.StatusCode, str]:
        if is_fault(error):
            self._plane.log.fault(error)
        status, message = status_of(error)
        return grpc.StatusCode[status.name], message


def _caller_of(context: _Context) -> Caller:
    left: float | None = context.time_remaining()
    deadline = None if left is None else time.monotonic() + left
    return Caller(context.peer(), tuple(context.invocation_metadata() or ()), deadline)


async def _refuse(name: str, payload: bytes, caller: Caller) -> NoReturn:
    reasons = (reason for part, reason in _WHY_UNSUPPORTED.items() if part in name)
    raise UnsupportedError(
        f"the sidecar does not answer {name}: {next(reasons, 'it knows no such RPC')}"
    )
