"""One inference's way to an HTTP upstream: the data plane's `UpstreamCall`."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web

from ...detector.errors import InputError
from ...detector.tensors import Array
from ..dataplane.api import InferenceResponse, UpstreamAnswer
from ..errors import UpstreamError
from .documents import (
    HEADER_LENGTH,
    Document,
    is_binary,
    json_length,
    parameters_of,
    parse_document,
    read_output,
    serialise_document,
    tensor_document,
    tensors_of,
)
from .inputs import wants_binary
from .statuses import status_of_code
from .upstream import HeaderList, HttpUpstream, passed_on, reporting_failures

_BODY_HEADERS = ("content-type", "content-encoding", HEADER_LENGTH.lower())


@dataclass(frozen=True)
class HttpAnswer:
    """A whole response of the upstream's."""

    code: int
    headers: HeaderList
    body: bytes
    json_length: str | None

    def as_it_came(self) -> web.Response:
        return web.Response(status=self.code, headers=self.headers, body=self.body)


class HttpUpstreamError(UpstreamError):
    """The upstream's own error, which the client gets unchanged."""

    def __init__(self, answer: HttpAnswer) -> None:
        super().__init__(status_of_code(answer.code), "")
        self.answer = answer


class ForwardedHttpInference:
    """A guarded request is written out anew from its `document`. Any other goes as it came.

    JSON that names a key twice could otherwise be one request here and another upstream.
    """

    def __init__(
        self,
        upstream: HttpUpstream,
        request: web.BaseRequest,
        body: bytes,
        document: Document | None,
        *,
        is_bare_file: bool = False,
    ) -> None:
        self._upstream, self._request, self._body = upstream, request, body
        self._document, self._is_bare_file = document, is_bare_file
        self._wants_only_the_verdict = False

    def replace_input(self, name: str, value: Array) -> None:
        """Not every server takes binary data, so it gets that only from a client that sent it."""
        assert self._document
        inputs = self._document["inputs"]
        position = [tensor["name"] for tensor in inputs].index(name)
        binary = is_binary(inputs[position]) and not self._is_bare_file
        inputs[position] = tensor_document(name, value, binary=binary)

    def send(self, without: Collection[str] = ()) -> None:
        headers, body = list(self._request.headers.items()), self._body
        if (document := self._document) is not None:
            if without:
                kept = [output for output in document["outputs"] if output["name"] not in without]
                self._wants_only_the_verdict = not kept
                document = {key: value for key, value in document.items() if key != "outputs"}
                document |= {"outputs": kept} if kept else {}
            body, own = serialise_document(document, "inputs")
            headers = [*passed_on(headers, *_BODY_HEADERS, "accept-encoding"), *own.items()]
        self._pending = asyncio.ensure_future(self._ask(headers, body))

    async def receive(self) -> None:
        self._answer = await self._pending
        if self._answer.code != 200:
            raise HttpUpstreamError(self._answer)

    def cancel(self) -> None:
        if not self._pending.cancel() and not self._pending.cancelled():
            self._pending.exception()  # asyncio would log an error that nobody has looked at.

    def read(self) -> UpstreamAnswer:
        if (answer := self._parsed) is None:
            return UpstreamAnswer("", [("", None)])
        outputs = [(str(t.get("name")), read_output(t)) for t in tensors_of(answer, "outputs")]
        return UpstreamAnswer(str(answer.get("model_version") or ""), outputs)

    def replace_output(self, position: int, value: Array) -> None:
        assert self._parsed
        tensor = self._parsed["outputs"][position]
        tensor["data"] = tensor_document("", value, binary=is_binary(tensor))["data"]

    def as_it_came(self) -> web.Response:
        return self._answer.as_it_came()

    def answer_for_client(self, response: InferenceResponse) -> web.Response:
        if (answer := self._parsed) is None:
            return self.as_it_came()
        # Where the upstream was asked for no output, it has given them all.
        outputs = [] if self._wants_only_the_verdict else tensors_of(answer, "outputs")
        for name, value in response.outputs.items():
            outputs.append(
                tensor_document(name, value, binary=wants_binary(self._document or {}, name))
            )
        if response.parameters:
            answer["parameters"] = parameters_of(answer) | response.parameters
        body, own = serialise_document(answer | {"outputs": outputs}, "outputs")
        headers = [*passed_on(self._answer.headers, *_BODY_HEADERS), *own.items()]
        return web.Response(headers=headers, body=body)

    @cached_property
    def _parsed(self) -> Document | None:
        answer = self._answer
        with suppress(InputError):
            length = json_length(answer.json_length, answer.body)
            document = parse_document(answer.body, length, "outputs")
            parameters_of(document)
            return document
        return None

    async def _ask(self, headers: HeaderList, body: bytes) -> HttpAnswer:
        upstream, target = self._upstream, self._request.rel_url.raw_path_qs
        with reporting_failures():
            async with (
                asyncio.timeout(upstream.inference_seconds),
                await upstream.ask("POST", target, headers, body) as answer,
            ):
                content, length = await answer.read(), answer.headers.get(HEADER_LENGTH)
                return HttpAnswer(answer.status, passed_on(answer.headers.items()), content, length)
