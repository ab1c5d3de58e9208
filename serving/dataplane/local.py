"""A model that the sidecar answers for itself."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.probe.run import Outputs, join_outputs
from ..errors import UnsupportedError
from ..grpc.protocol.classification import class_count, top_classes
from ..grpc.protocol.inputs import decode_inputs, reject_shared_memory
from ..grpc.protocol.messages import VERSION, Message, ModelInferResponse
from ..grpc.protocol.outputs import add_output
from ..guard import Guard
from ..monitoring.traffic import Inquiry
from ..records import Call
from .batcher import Batcher
from .policy import masked, verdict_tensor

_MAX_WAIT_SECONDS = 5
"""In the bare model's queue."""


class LocalModel:
    """The probe gives the answer with the verdict. The bare model answers when there is none."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self.inputs = guard.model_spec.inputs
        self._own = {spec.name: spec for spec in guard.model_spec.outputs}
        self.outputs = {**self._own, **{spec.name: spec for spec in guard.policy.outputs}}
        self._bare = Batcher(
            lambda batch: guard.slot.engine.answer(batch),
            _split,
            join_outputs,
            max_wait=_MAX_WAIT_SECONDS,
            max_bytes=guard.settings.held_bytes,
            observe=guard.statistics.count_run,
        )

    async def infer(self, request: Message, call: Call) -> Message:
        start, answered = time.perf_counter(), 0
        try:
            if "sequence_id" in request.parameters:
                raise UnsupportedError("the sidecar keeps no state for sequences; drop sequence_id")
            inquiry = Inquiry(decode_inputs(request, self.inputs), request.id, call)
            response = await self._respond(inquiry, self._wanted(request, len(inquiry.batch)))
            answered = len(inquiry.batch)
            return response
        finally:
            self.guard.statistics.count_request(answered, time.perf_counter() - start)

    async def close(self) -> None:
        await self._bare.close()

    async def _respond(self, inquiry: Inquiry, wanted: dict[str, int]) -> Message:
        guard = self.guard
        try:
            verdict = await guard.scoring.before_answer(inquiry)
            hidden = guard.policy.rows_to_mask(verdict)
            outputs = verdict.result.outputs if verdict else await self._ask_bare(inquiry.batch)
        finally:
            guard.scoring.after_answer(inquiry)

        response = ModelInferResponse(
            model_name=guard.name, model_version=VERSION, id=inquiry.request_id
        )
        guard.policy.annotate(response, verdict)
        for name, count in wanted.items():
            spec = self._own.get(name)
            if spec is None:
                add_output(response, name, verdict_tensor(name, verdict, len(inquiry.batch)))
                continue
            rows = top_classes(outputs[name], count) if count else outputs[name]
            rows = rows if hidden is None else masked(rows, hidden)
            add_output(response, name, rows if count else spec.from_rows(rows))
        return response

    async def _ask_bare(self, batch: Batch) -> Outputs:
        outcome = self._bare.submit(batch)
        try:
            return await outcome
        finally:
            self._bare.withdraw(outcome)

    def _wanted(self, request: Message, rows: int) -> dict[str, int]:
        """Each output's `class_count`."""
        wanted = {}
        for output in request.outputs:
            self.guard.policy.require_exposed(output.name)
            if output.name not in self.outputs:
                raise InputError(
                    f"the outputs are {', '.join(self.outputs)}; '{output.name}' is not one of them"
                )
            reject_shared_memory(output)
            wanted[output.name] = class_count(output, self.outputs[output.name], rows)
        return wanted or dict.fromkeys(self._own, 0)


def _split(outputs: Outputs, sizes: Sequence[int]) -> Iterator[Outputs]:
    for size, end in zip(sizes, accumulate(sizes), strict=True):
        yield {name: value[end - size : end] for name, value in outputs.items()}
