"""The gRPC model server behind the sidecar. Messages go there and back as the bytes they are."""

from typing import Any

import grpc

from ..addresses import UpstreamAddress
from ..credentials import read_authority
from ..errors import Status, UpstreamError
from ..options import ServeOptions
from ..readiness import READY_SECONDS
from ..records import Caller
from .protocol.messages import INFER, SERVICE, parse, serialise

_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_WILL_NOT_SAY = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)
"""From ModelReady, any other error means a missing model, since servers differ on its code."""
_OWN_HEADERS = frozenset(
    ["user-agent", "te", "content-type", "content-encoding", "content-length", "accept-encoding"]
    + [
        f"grpc-{name}"
        for name in ("timeout", "encoding", "accept-encoding", "previous-rpc-attempts")
    ]
)
"""They describe one hop, and gRPC writes its own for the next."""


class GrpcUpstream:
    """A channel to the model server."""

    def __init__(self, address: UpstreamAddress, options: ServeOptions) -> None:
        self.address, self.max_bytes = address, options.message_bytes
        self._timeout = options.upstream_timeout
        # A client's token for the sidecar must not reach the upstream.
        self._withheld = _OWN_HEADERS | ({"authorization"} if options.token_file else set())
        tuning = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", 0),
            # By default the pause between attempts grows to two minutes, and outlasts the outage.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
        ]
        target = f"dns:///{address}"
        if options.upstream_ca:
            trusted = grpc.ssl_channel_credentials(read_authority(options.upstream_ca))
            self._channel = grpc.aio.secure_channel(target, trusted, tuning)
        else:
            self._channel = grpc.aio.insecure_channel(target, tuning)
        self._infer: Any = self._channel.unary_unary(INFER)

    def infer(self, payload: bytes, caller: Caller) -> Any:
        """Start a ModelInfer call, with the client's deadline and metadata."""
        return self._infer(payload, **self._like(caller, self._timeout))

    async def ask(self, method: str, payload: bytes, caller: Caller) -> bytes:
        """Make any plain call. Loading a model can take minutes, so it has no default deadline."""
        call: Any = self._channel.unary_unary(method)
        return await receive(call(payload, **self._like(caller)), caller)

    def stream(self, method: str, caller: Caller, only: bytes | None = None) -> Any:
        """Start a streaming call. With `only`, it is one inference, and that is its one message."""
        if only is None:
            return self._channel.stream_stream(method)(**self._like(caller))
        call: Any = self._channel.unary_stream(method)
        return call(only, **self._like(caller, self._timeout))

    async def why_unready(self) -> str | None:
        try:
            answer = await self._check("ServerReady", b"")
        except grpc.aio.AioRpcError as error:
            return f"{error.code().name}, {error.details()}" if error.code() in _NO_ANSWER else None
        return None if parse("ServerReadyResponse", answer).ready else "it says so itself"

    async def serves(self, model: str) -> bool:
        try:
            answer = await self._check("ModelReady", serialise("ModelReadyRequest", name=model))
        except grpc.aio.AioRpcError as error:
            return error.code() in _WILL_NOT_SAY
        return bool(parse("ModelReadyResponse", answer).ready)

    async def close(self) -> None:
        await self._channel.close(None)

    def _check(self, name: str, question: bytes) -> Any:
        call: Any = self._channel.unary_unary(f"/{SERVICE.full_name}/{name}")
        return call(question, timeout=READY_SECONDS)

    def _like(self, caller: Caller, timeout: float | None = None) -> dict[str, Any]:
        left = caller.time_left()
        return {
            "timeout": timeout if left is None else left,
            "metadata": [item for item in caller.headers if item[0] not in self._withheld],
        }


async def receive(pending: Any, caller: Caller) -> bytes:
    """The answer to a plain call. Cancelling this cancels the upstream's call."""
    try:
        answer: bytes = await pending
    except grpc.aio.AioRpcError as error:
        raise upstream_error(error, caller) from None
    caller.reply_headers = tuple(await pending.initial_metadata())
    caller.trailers = tuple(await pending.trailing_metadata())
    return answer


def upstream_error(error: grpc.aio.AioRpcError, caller: Caller) -> UpstreamError:
    caller.reply_headers = tuple(error.initial_metadata() or ())
    caller.trailers = tuple(error.trailing_metadata() or ())
    return UpstreamError(Status[error.code().name], error.details() or "")
