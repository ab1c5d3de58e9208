"""Admit, answer and count one inference request, be it a call of its own or part of a stream."""

import asyncio
import time
from collections.abc import Mapping

from grpc import StatusCode

from ...detector.errors import InputError
from ..admission import Admission
from ..backends import Backend
from ..errors import OverloadedError, status_of
from ..grpc.protocol.inputs import claimed_rows
from ..grpc.protocol.messages import Message
from ..grpc.protocol.requests import parse_request
from ..guard import Guard
from ..monitoring.metrics import UNKNOWN_MODEL, Metrics
from ..records import Call

_CLOCK_SLACK_SECONDS = 0.02
"""A client gives up a little before the deadline that it sent, which was rounded up."""


class Inference:
    def __init__(
        self, guards: Mapping[str, Guard], backend: Backend, admission: Admission, metrics: Metrics
    ) -> None:
        self._guards, self._backend = guards, backend
        self._admission, self._metrics = admission, metrics

    def parse(self, payload: bytes) -> Message:
        try:
            return parse_request("ModelInferRequest", payload)
        except InputError:
            self.count_unread(StatusCode.INVALID_ARGUMENT)
            raise

    def count_unread(self, code: StatusCode) -> None:
        """A request that is refused before its model is known."""
        self._metrics.count_request(UNKNOWN_MODEL, code, 0)

    async def answer(self, request: Message, payload: bytes, call: Call) -> Message:
        guard = self._guards.get(request.model_name)
        start, code, admitted = time.perf_counter(), StatusCode.OK, False
        try:
            with self._admission.of(len(payload)):
                admitted = True
                return await self._backend.infer(request, payload, call)
        except asyncio.CancelledError:
            # gRPC ends a handler in the same way whether the client left or its time ran out.
            left = call.time_left()
            timed_out = left is not None and left < _CLOCK_SLACK_SECONDS
            code = StatusCode.DEADLINE_EXCEEDED if timed_out else StatusCode.CANCELLED
            raise
        except Exception as error:
            code, _ = status_of(error)
            if guard and not admitted and isinstance(error, OverloadedError):
                guard.metrics.count_unscored(claimed_rows(request), "overload")
            raise
        finally:
            label = guard.name if guard else UNKNOWN_MODEL
            self._metrics.count_request(label, code, time.perf_counter() - start)
