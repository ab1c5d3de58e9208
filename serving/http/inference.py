"""From an inference request over HTTP to its response."""

from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from aiohttp import web

from ...detector.errors import InputError, UnreadableError
from ...detector.tensors import TensorSpec
from ..dataplane.api import InferenceRequest, InferenceResponse
from ..dataplane.model import GuardedModel
from ..dataplane.plane import VERSION, DataPlane
from ..dataplane.tensors import claimed_rows, read_tensors
from ..errors import StatusError, UnsupportedError
from ..records import Caller
from .bodies import BodyReader
from .documents import (
    HEADER_LENGTH,
    HOW_TO_SEND_A_FILE,
    Document,
    field_of,
    json_length,
    parameters_of,
    serialise_document,
    tensor_document,
)
from .forwarding import ForwardedHttpInference
from .inputs import (
    bare_file,
    bare_tensor,
    input_tensors,
    parse_inference,
    requested_outputs,
    wants_binary,
)
from .routes import HttpRoute
from .upstream import HttpUpstream

_FILE_TYPES = ("image/", "audio/")
_PARSED_JSON_FACTOR = 8
"""About how many times its size JSON takes once it is parsed."""
_UNGUARDED = InputError("no bundle guards this name, so its tensors are never read")


class HttpInference:
    """Hands requests to the data plane, each with its way to the upstream if there is one."""

    def __init__(self, plane: DataPlane, upstream: HttpUpstream | None, bodies: BodyReader) -> None:
        self._plane, self._upstream, self._bodies = plane, upstream, bodies

    async def answer(self, sent: web.BaseRequest, route: HttpRoute, caller: Caller) -> web.Response:
        plane = self._plane
        request = InferenceRequest(route.model, partial(_refuse, _UNGUARDED), route.version)
        request.caller, document = caller, None
        try:
            body = await self._bodies.read(sent)
            request.size = len(body)
            if model := plane.models.get(route.model):
                document = await self._describe(request, sent, body, model)
        except (InputError, StatusError) as error:
            plane.count_unread(error, route.model)
            raise
        if self._upstream:
            request.upstream = call = ForwardedHttpInference(
                self._upstream, sent, body, document, is_bare_file=request.is_bare_file
            )
            response = await self._infer(request)
            return _with_verdict(
                call.answer_for_client(response) if model else call.as_it_came(), response
            )
        response = await self._infer(request)
        assert document is not None
        return _with_verdict(_own_answer(request, document, response), response)

    async def _infer(self, request: InferenceRequest) -> InferenceResponse:
        try:
            return await self._plane.infer(request)
        except InputError as error:
            # curl's -d and -F both spoil a file.
            if request.is_bare_file and isinstance(error.__cause__, UnreadableError):
                raise InputError(f"{error}; {HOW_TO_SEND_A_FILE}") from error
            raise

    async def _describe(
        self, request: InferenceRequest, sent: web.BaseRequest, body: bytes, model: GuardedModel
    ) -> Document | None:
        """Fill the request in. If it cannot be read, asking for its inputs will say why."""
        spec, header = model.spec, sent.headers.get(HEADER_LENGTH)
        try:
            encoding = sent.headers.get("Content-Encoding", "").lower()
            plain = await self._bodies.inflated(body, encoding)
            size = len(plain)
            if sent.headers.get("Content-Type", "").lower().startswith(_FILE_TYPES):
                request.is_bare_file = True
                document = bare_file(plain, spec.input, spec.class_output, sent.query)
            elif (length := json_length(header, plain)) == 0 and header:
                document = bare_tensor(plain, spec.input)
            else:
                document = parse_inference(plain, length)
                size += _PARSED_JSON_FACTOR * length
            tensors = input_tensors(document)
            request.id = field_of(document, "id", str, "")
            request.in_sequence = "sequence_id" in parameters_of(document)
            request.outputs = requested_outputs(document)
        except (InputError, UnsupportedError) as error:
            request.read_inputs = partial(_refuse, error)
            return None
        request.read_inputs = partial(read_tensors, tensors)
        request.claimed_rows = claimed_rows(tensors[0].shape if tensors else ())
        request.size = min(size, 2 * self._plane.options.message_bytes)
        return document


def _refuse(problem: Exception, specs: Sequence[TensorSpec]) -> NoReturn:
    raise problem


def _own_answer(
    request: InferenceRequest, asked: Document, response: InferenceResponse
) -> web.Response:
    answer: Document = {"model_name": request.model, "model_version": VERSION}
    if request.id:
        answer["id"] = request.id
    if response.parameters:
        answer["parameters"] = response.parameters
    answer["outputs"] = [
        tensor_document(name, value, binary=wants_binary(asked, name))
        for name, value in response.outputs.items()
    ]
    body, headers = serialise_document(answer, "outputs")
    return web.Response(body=body, headers=headers)


def _with_verdict(answer: web.Response, response: InferenceResponse) -> web.Response:
    """The verdict is in the headers too, where a gateway can read it."""
    for name, value in response.parameters.items():
        answer.headers[name.replace("_", "-")] = str(value).lower()
    return answer
