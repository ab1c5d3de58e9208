"""Every RPC but the health checks and reflection: check the token, read the message, and answer."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from ...detector.errors import InputError
from ..credentials import Tokens
from ..dataplane import metadata
from ..dataplane.plane import DataPlane
from ..errors import OverloadedError
from ..readiness import Readiness
from ..records import Caller
from .inference import GrpcInference
from .protocol.messages import INFER, SERVICE, STREAM_INFER, Message, parse, serialise
from .protocol.parsing import parse_request
from .read_limiter import ReadLimiter
from .relay import ClientStream, Context, UpstreamStream
from .streaming import Answering, serve_stream
from .upstream import GrpcUpstream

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
}
"""From each RPC's request to its response's fields. An upstream answers these itself."""
_REPOSITORY_RPCS = ("RepositoryIndex", "RepositoryModelLoad", "RepositoryModelUnload")
_OTHER_RPCS = (
    *("ModelStatistics", "TraceSetting", "LogSettings", *_METADATA_RPCS, *_REPOSITORY_RPCS),
    *(
        f"{kind}SharedMemory{verb}"
        for kind in ("System", "Cuda")
        for verb in ("Status", "Register", "Unregister")
    ),
)
_RUN_NO_MODEL = (
    *(_PREFIX + name for name in _OTHER_RPCS),
    *(f"/inference.model_repository.ModelRepositoryService/{name}" for name in _REPOSITORY_RPCS),
)
"""The plain calls of Triton, KServe and MLServer that need no verdict."""


class Servicer(grpc.GenericRpcHandler):
    """The RPCs' handlers. They take and give bytes, so that no parser changes what is passed on."""

    def __init__(
        self,
        plane: DataPlane,
        upstream: GrpcUpstream | None,
        readiness: Readiness,
        tokens: Tokens | None,
    ) -> None:
        self._plane, self._upstream = plane, upstream
        self._readiness, self._tokens = readiness, tokens
        self._reads, self._inference = ReadLimiter(), GrpcInference(plane, upstream)
        other = self._forward if upstream else self._describe
        self._handlers = {
            _PREFIX + "ServerLive": self._unary(self._live, public=True),
            _PREFIX + "ServerReady": self._unary(self._ready, public=True),
            INFER: self._unary(self._inference.plain, is_inference=True),
            STREAM_INFER: self._streaming(STREAM_INFER),
            **{method: self._unary(partial(other, method)) for method in _RUN_NO_MODEL},
        }

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if known := self._handlers.get(details.method):
            return known
        return self._streaming(details.method) if self._upstream else None

    async def _live(self, payload: bytes, caller: Caller) -> bytes:
        return serialise("ServerLiveResponse", live=True)

    async def _ready(self, payload: bytes, caller: Caller) -> bytes:
        return serialise("ServerReadyResponse", ready=self._readiness.ready)

    async def _describe(self, method: str, payload: bytes, caller: Caller) -> bytes:
        rpc = method.removeprefix(_PREFIX)
        if rpc not in (*_METADATA_RPCS, "ModelStatistics"):
            raise metadata.unsupported(rpc)
        request = parse_request(f"{rpc}Request", payload)
        if rpc in _METADATA_RPCS:
            fields = _METADATA_RPCS[rpc](self._plane, request)
        else:
            fields = await metadata.model_statistics(self._plane, request.name, request.version)
        return serialise(f"{rpc}Response", **fields)

    async def _forward(self, method: str, payload: bytes, caller: Caller) -> bytes:
        assert self._upstream
        if method.endswith("ModelLoad"):
            load = parse("RepositoryModelLoadRequest", payload)
            if load.HasField("parameters"):
                self._plane.pass_through.admit_override(load.model_name)
        with self._plane.admission.holding(len(payload)):
            return await self._upstream.ask(method, payload, caller)

    def _unary(
        self, rpc: _Rpc, *, public: bool = False, is_inference: bool = False
    ) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """Handle a unary call as a stream of one message, which gRPC reads only when asked to.

        A `public` RPC needs no token, and its message is never read.
        """

        async def handle(_: AsyncIterator[bytes], context: Context) -> bytes:
            caller, response = _caller_of(context), b""
            try:
                payload = b"" if public else await self._read(context, caller, is_inference)
                response = await rpc(payload, caller)
            except Exception as error:
                self._fail(context, error)
            if caller.reply_headers:
                await context.send_initial_metadata(tuple(caller.reply_headers))
            if caller.trailers:
                context.set_trailing_metadata(tuple(caller.trailers))
            return response

        return grpc.stream_unary_rpc_method_handler(handle)

    def _streaming(self, method: str) -> "grpc.RpcMethodHandler[bytes, bytes]":
        """On the wire, a call of any kind is a stream in each direction."""

        async def handle(payloads: AsyncIterator[bytes], context: Context) -> None:
            caller = _caller_of(context)

            async def authorised() -> AsyncIterator[bytes]:
                async for payload in payloads:
                    self._require_token(caller)  # A stream can outlive its token.
                    yield payload

            try:
                self._require_token(caller)
                await self._serve_stream(method, authorised(), caller, ClientStream(context))
            except Exception as error:
                if context.done():
                    return
                self._fail(context, error)
            if caller.trailers:
                context.set_trailing_metadata(tuple(caller.trailers))

        return grpc.stream_stream_rpc_method_handler(handle)

    async def _serve_stream(
        self, method: str, payloads: AsyncIterator[bytes], caller: Caller, client: ClientStream
    ) -> None:
        admission = self._plane.admission
        stream = UpstreamStream(self._upstream, method, caller, client) if self._upstream else None
        if method == STREAM_INFER:
            answer = partial(self._inference.in_stream, caller, stream)
            await serve_stream(payloads, answer, client, stream, admission.stopping)
            return

        async def relay(payload: bytes, previous: Answering | None) -> list[bytes]:
            assert stream
            with admission.holding(len(payload)):
                await stream.write(payload)
            return []

        assert stream
        self._plane.pass_through.admit(method.lstrip("/").partition("/")[0], method.lstrip("/"))
        stream.open()
        await serve_stream(payloads, relay, client, stream, admission.stopping, window=1)

    async def _read(self, context: Context, caller: Caller, is_inference: bool) -> bytes:
        self._require_token(caller)
        if is_inference:
            self._plane.admission.expect(caller)
        try:
            payload = await self._reads.read(context.read)
        except OverloadedError as error:
            self._plane.count_unread(error)
            raise
        if not isinstance(payload, bytes):
            raise InputError("the call has no message")
        return payload

    def _require_token(self, caller: Caller) -> None:
        if self._tokens:
            self._tokens.require(caller)

    def _fail(self, context: Context, error: Exception) -> None:
        """Unlike `abort`, this raises nothing that would keep the request in a traceback."""
        status, message = self._plane.report(error)
        context.set_code(grpc.StatusCode[status.name])
        context.set_details(message)


def _caller_of(context: Context) -> Caller:
    left: float | None = context.time_remaining()
    deadline = None if left is None else time.monotonic() + left
    return Caller(context.peer(), tuple(context.invocation_metadata() or ()), deadline)
