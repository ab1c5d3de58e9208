"""The model server behind the sidecar. Messages go there and back as the bytes that they are."""

from typing import Any

import grpc

from ..credentials import read_authority
from ..errors import UpstreamError
from ..options import ServeOptions
from ..records import Call
from .protocol.messages import SERVICE, message_class, parse

Pending = grpc.aio.UnaryUnaryCall

_READY_SECONDS = 2
_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_WILL_NOT_SAY = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)
"""Any other error is taken for a missing model, since servers differ on the code for that."""
_OWN_HEADERS = ("grpc-", "user-agent", "content-", "accept-encoding")


class Upstream:
    def __init__(self, address: str, settings: ServeOptions) -> None:
        self.address = address
        self._timeout = settings.upstream_timeout
        # The sidecar's own token is none of the upstream's business.
        self._withheld = _OWN_HEADERS + (("authorization",) if settings.token_file else ())
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", 0),
            # By default the pause between attempts grows to two minutes, and outlasts the outage.
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
        ]
        target = f"dns:///{address}"
        if settings.upstream_ca:
            trusted = grpc.ssl_channel_credentials(read_authority(settings.upstream_ca))
            self._channel = grpc.aio.secure_channel(target, trusted, options)
        else:
            self._channel = grpc.aio.insecure_channel(target, options)
        self._methods: dict[str, Any] = {
            method.name: self._channel.unary_unary(f"/{SERVICE.full_name}/{method.name}")
            for method in SERVICE.methods
        }

    def send(self, method: str, payload: bytes, call: Call) -> "Pending[bytes, bytes]":
        """Start the call, with the client's deadline and metadata."""
        left = call.time_left()
        pending: Pending[bytes, bytes] = self._methods[method](
            payload,
            timeout=self._timeout if left is None else left,
            metadata=[item for item in call.metadata if not item[0].startswith(self._withheld)],
        )
        return pending

    async def receive(self, pending: "Pending[bytes, bytes]", call: Call) -> bytes:
        """Cancelling this cancels the upstream's call."""
        try:
            answer = await pending
        except grpc.aio.AioRpcError as error:
            call.trailing = tuple(error.trailing_metadata() or ())
            raise UpstreamError(error.code(), error.details() or "") from None
        call.trailing = tuple(await pending.trailing_metadata())
        return answer

    async def ask(self, method: str, payload: bytes, call: Call) -> bytes:
        return await self.receive(self.send(method, payload, call), call)

    async def why_unready(self) -> str | None:
        """One that refuses to say, as for want of a token, is at least there."""
        try:
            answer = await self._methods["ServerReady"](b"", timeout=_READY_SECONDS)
        except grpc.aio.AioRpcError as error:
            return f"{error.code().name}, {error.details()}" if error.code() in _NO_ANSWER else None
        return None if parse("ServerReadyResponse", answer).ready else "it says so itself"

    async def serves(self, model: str) -> bool:
        """One that refuses to say, as for want of a token, is believed to."""
        question = message_class("ModelReadyRequest")(name=model).SerializeToString()
        try:
            answer = await self._methods["ModelReady"](question, timeout=_READY_SECONDS)
        except grpc.aio.AioRpcError as error:
            return error.code() in _WILL_NOT_SAY
        return bool(parse("ModelReadyResponse", answer).ready)

    async def close(self) -> None:
        await self._channel.close(None)
