"""One inference's way to a gRPC upstream: the data plane's `UpstreamCall`."""

import asyncio
from collections.abc import Collection

import grpc

from ...detector.tensors import Array
from ..dataplane.api import InferenceResponse, UpstreamAnswer
from ..errors import Status, TooLargeError, UpstreamError
from ..records import Caller
from .protocol.inputs import write_input
from .protocol.messages import STREAM_INFER, Message, ModelInferResponse, parse
from .protocol.outputs import add_response, read_outputs, write_output
from .relay import UpstreamStream
from .upstream import GrpcUpstream, receive, upstream_error


class ForwardedInference:
    """A ModelInfer call. The request and the answer are parsed only if they must be."""

    def __init__(
        self, upstream: GrpcUpstream, request: Message, payload: bytes, caller: Caller
    ) -> None:
        self._upstream, self._caller = upstream, caller
        self._request, self._payload = request, payload
        self._is_changed = self._wants_only_the_verdict = False
        self._received = b""
        self._parsed: Message = None

    def replace_input(self, name: str, value: Array) -> None:
        write_input(self._request, name, value)
        self._is_changed = True

    def send(self, without: Collection[str] = ()) -> None:
        request = self._request
        if without:
            kept = [output for output in request.outputs if output.name not in without]
            del request.outputs[:]
            request.outputs.extend(kept)
            self._wants_only_the_verdict = not kept
        if without or self._is_changed:
            self._payload = request.SerializeToString()
        self._pending = self._upstream.infer(self._payload, self._caller)

    async def receive(self) -> None:
        self._received = await receive(self._pending, self._caller)

    def cancel(self) -> None:
        self._pending.cancel()

    def read(self) -> UpstreamAnswer:
        return UpstreamAnswer(self._answer.model_version, read_outputs(self._answer))

    def replace_output(self, position: int, value: Array) -> None:
        write_output(self._answer, position, value)

    def answer_for_client(self, response: InferenceResponse) -> bytes:
        if self._parsed is None and not response.outputs:
            # Two messages in a row read as one, so the upstream's bytes stay as they are.
            verdict = add_response(ModelInferResponse(), response)
            return self._received + bytes(verdict.SerializeToString())
        answer = self._answer
        if self._wants_only_the_verdict:
            # The upstream was asked for no output, and so has given them all.
            answer = ModelInferResponse(
                model_name=answer.model_name, model_version=answer.model_version, id=answer.id
            )
        return bytes(add_response(answer, response).SerializeToString())

    @property
    def _answer(self) -> Message:
        if self._parsed is None:
            self._parsed = ModelInferResponse.FromString(self._received)
        return self._parsed


class GuardedStreamInference(ForwardedInference):
    """A guarded request that came in a stream. It goes on by itself, so its answer is known.

    Many servers stream only for special models, so it is a plain call. Triton refuses that for a
    decoupled model, which then gets a stream of its own.
    """

    several: list[bytes] | None = None
    """A decoupled model's messages, unless it gave just one answer. They cannot be compared."""

    async def receive(self) -> None:
        try:
            await super().receive()
        except UpstreamError as error:
            if error.status is not Status.UNIMPLEMENTED:
                raise
            await self._receive_from_stream()

    def read(self) -> UpstreamAnswer:
        return super().read() if self.several is None else UpstreamAnswer("", [("", None)])

    async def _receive_from_stream(self) -> None:
        self._pending = self._upstream.stream(STREAM_INFER, self._caller, only=self._payload)
        payloads, size = [], 0
        try:
            async for payload in self._pending:
                if (size := size + len(payload)) > self._upstream.max_bytes:
                    raise TooLargeError("the upstream's answer", self._upstream.max_bytes)
                payloads.append(payload)
        except grpc.aio.AioRpcError as error:
            raise upstream_error(error, self._caller) from None
        finally:
            self._pending.cancel()
        messages = [parse("ModelStreamInferResponse", payload) for payload in payloads]
        if failed := next((m.error_message for m in messages if m.error_message), None):
            raise UpstreamError(Status.UNKNOWN, failed)
        answers = [m.infer_response for m in messages if m.infer_response.outputs]
        if len(answers) == 1:
            self._received = answers[0].SerializeToString()
        else:
            self.several = payloads


class UnguardedStreamInference(ForwardedInference):
    """A request for another model, which goes into the upstream's stream and is answered there."""

    def __init__(self, stream: UpstreamStream, payload: bytes) -> None:
        self._stream, self._payload = stream, payload

    def send(self, without: Collection[str] = ()) -> None:
        self._pending = asyncio.ensure_future(self._stream.write(self._payload))

    async def receive(self) -> None:
        await self._pending
