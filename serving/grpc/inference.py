"""From an inference request's bytes to those of its answer, in a plain call or in a stream."""

import asyncio

from ...detector.errors import InputError
from ..dataplane.api import InferenceRequest
from ..dataplane.plane import VERSION, DataPlane
from ..records import Caller
from .forwarding import ForwardedInference, GuardedStreamInference, UnguardedStreamInference
from .protocol.inputs import decode_request, unparsed_request
from .protocol.messages import Message, ModelInferResponse, parse, serialise
from .protocol.outputs import add_response
from .protocol.parsing import SMALL_BYTES, parse_request
from .relay import UpstreamStream
from .streaming import Answering
from .upstream import GrpcUpstream

_UNGUARDED = InputError("no bundle guards this name, so its tensors are never read")


class GrpcInference:
    """Hands requests to the data plane, each with its way to the upstream if there is one."""

    def __init__(self, plane: DataPlane, upstream: GrpcUpstream | None) -> None:
        self._plane, self._upstream = plane, upstream

    async def plain(self, payload: bytes, caller: Caller) -> bytes:
        message, problem = self._parse(payload)
        if not self._upstream:
            return await self._locally(message, payload, caller)
        call = ForwardedInference(self._upstream, message, payload, caller)
        request = _request(message, problem, payload, caller, call)
        return call.answer_for_client(await self._plane.infer(request))

    async def in_stream(
        self,
        caller: Caller,
        stream: UpstreamStream | None,
        payload: bytes,
        previous: Answering | None,
    ) -> list[bytes]:
        """An error becomes this request's `error_message`, and the stream goes on.

        With Triton's header `triton_grpc_error`, it ends the stream.
        """
        message: Message = None
        error_message = ""
        # The metadata of a guarded request's own call are not those of the stream.
        own = Caller(caller.peer, caller.headers, caller.deadline)
        try:
            message, problem = self._parse(payload)
            if stream and message.model_name not in self._plane.models:
                relayed = UnguardedStreamInference(stream, payload)
                await self._plane.infer(_request(message, _UNGUARDED, payload, own, relayed))
                return []
            if previous and not problem and "sequence_id" in message.parameters:
                await asyncio.wait([previous])  # A stateful upstream needs a sequence in order.
            if self._upstream:
                call = GuardedStreamInference(self._upstream, message, payload, own)
                verdict = await self._plane.infer(_request(message, problem, payload, own, call))
                if call.several is not None:
                    return call.several
                answer = call.answer_for_client(verdict)
            else:
                answer = await self._locally(message, payload, own)
            response = ModelInferResponse.FromString(answer)
        except Exception as error:
            if caller.header("triton_grpc_error") == "true":
                raise
            error_message = self._plane.report(error)[1] or "the upstream failed"
            response = ModelInferResponse(id="" if message is None else message.id)
        response.parameters["triton_final_response"].bool_param = True
        fields = {"infer_response": response, "error_message": error_message}
        return [serialise("ModelStreamInferResponse", **fields)]

    async def _locally(self, message: Message, payload: bytes, caller: Caller) -> bytes:
        response = await self._plane.infer(decode_request(message, len(payload), caller, None))
        own = ModelInferResponse(
            model_name=message.model_name, model_version=VERSION, id=message.id
        )
        return bytes(add_response(own, response).SerializeToString())

    def _parse(self, payload: bytes) -> tuple[Message, InputError | None]:
        """The request. Or, in front of an upstream, its heading and why the rest is not read."""
        try:
            if not self._upstream or len(payload) <= SMALL_BYTES:
                return parse_request("ModelInferRequest", payload), None
            heading = parse("ModelInferHeading", payload)
        except InputError as error:
            self._plane.count_unread(error)
            raise
        if heading.model_name not in self._plane.models:
            return heading, _UNGUARDED
        try:
            return parse_request("ModelInferRequest", payload), None
        except InputError as error:
            return heading, error


def _request(
    message: Message,
    problem: InputError | None,
    payload: bytes,
    caller: Caller,
    call: ForwardedInference,
) -> InferenceRequest:
    if problem:
        return unparsed_request(message, problem, len(payload), caller, call)
    return decode_request(message, len(payload), caller, call)
