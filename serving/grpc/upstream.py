"""The model server behind the sidecar. Messages go there and back as the bytes that they are."""

from collections.abc import Collection
from typing import Any

import grpc

from ...detector.tensors import Array
from ..credentials import read_authority
from ..dataplane.api import UpstreamAnswer
from ..errors import Status, UpstreamError
from ..options import ServeOptions
from ..records import Caller
from .protocol.messages import SERVICE, Message, ModelInferResponse, parse, serialise
from .protocol.outputs import read_outputs, write_output

_READY_SECONDS = 2
_NO_ANSWER = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_WILL_NOT_SAY = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)
"""From ModelReady, any other error means a missing model, since servers differ on its code."""
_OWN_HEADERS = ("grpc-", "user-agent", "content-", "accept-encoding")


class Upstream:
    """A channel to the model server."""

    def __init__(self, address: str, options: ServeOptions) -> None:
        self.address = address
        self._timeout = options.upstream_timeout
        # A client's token for the sidecar must not reach the upstream.
        self._withheld = _OWN_HEADERS + (("authorization",) if options.token_file else ())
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
        self._methods: dict[str, Any] = {
            method.name: self._channel.unary_unary(f"/{SERVICE.full_name}/{method.name}")
            for method in SERVICE.methods
        }

    def send(
        self, method: str, payload: bytes, caller: Caller
    ) -> "grpc.aio.UnaryUnaryCall[bytes, bytes]":
        """Start a call, with the client's deadline and metadata."""
        left = caller.time_left()
        pending: grpc.aio.UnaryUnaryCall[bytes, bytes] = self._methods[method](
            payload,
            timeout=self._timeout if left is None else left,
            metadata=[item for item in caller.headers if not item[0].startswith(self._withheld)],
        )
        return pending

    async def ask(self, method: str, payload: bytes, caller: Caller) -> bytes:
        return await _receive(self.send(method, payload, caller), caller)

    async def why_unready(self) -> str | None:
        """None if ready. An upstream that will not say, for want of a token, counts as ready."""
        try:
            answer = await self._methods["ServerReady"](b"", timeout=_READY_SECONDS)
        except grpc.aio.AioRpcError as error:
            return f"{error.code().name}, {error.details()}" if error.code() in _NO_ANSWER else None
        return None if parse("ServerReadyResponse", answer).ready else "it says so itself"

    async def serves(self, model: str) -> bool:
        """An upstream that will not say, for want of a token, is taken to serve the model."""
        question = serialise("ModelReadyRequest", name=model)
        try:
            answer = await self._methods["ModelReady"](question, timeout=_READY_SECONDS)
        except grpc.aio.AioRpcError as error:
            return error.code() in _WILL_NOT_SAY
        return bool(parse("ModelReadyResponse", answer).ready)

    async def close(self) -> None:
        await self._channel.close(None)


class ForwardedInference:
    """One ModelInfer call to the upstream: the data plane's `UpstreamCall` over gRPC."""

    def __init__(
        self, upstream: Upstream, request: Message, payload: bytes, caller: Caller
    ) -> None:
        self._upstream, self._caller = upstream, caller
        self._request, self._payload = request, payload
        self._wants_only_the_verdict = False

    def send(self, without: Collection[str] = ()) -> None:
        request, payload = self._request, self._payload
        if without:
            kept = [output for output in request.outputs if output.name not in without]
            del request.outputs[:]
            request.outputs.extend(kept)
            payload, self._wants_only_the_verdict = request.SerializeToString(), not kept
        self._pending = self._upstream.send("ModelInfer", payload, self._caller)

    async def receive(self) -> None:
        self._answer = ModelInferResponse.FromString(await _receive(self._pending, self._caller))

    def cancel(self) -> None:
        self._pending.cancel()

    def read(self) -> UpstreamAnswer:
        return UpstreamAnswer(self._answer.model_version, read_outputs(self._answer))

    def replace_output(self, position: int, value: Array) -> None:
        write_output(self._answer, position, value)

    def answer_for_client(self) -> Message:
        answer = self._answer
        if not self._wants_only_the_verdict:
            return answer
        # The upstream was asked for no output, and so has given them all.
        return ModelInferResponse(
            model_name=answer.model_name, model_version=answer.model_version, id=answer.id
        )


async def _receive(pending: "grpc.aio.UnaryUnaryCall[bytes, bytes]", caller: Caller) -> bytes:
    """Cancelling this cancels the upstream's call."""
    try:
        answer = await pending
    except grpc.aio.AioRpcError as error:
        caller.trailers = tuple(error.trailing_metadata() or ())
        raise UpstreamError(Status[error.code().name], error.details() or "") from None
    caller.trailers = tuple(await pending.trailing_metadata())
    return answer
