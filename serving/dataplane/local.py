"""A model that the sidecar runs itself."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.probe.run import Outputs, join_outputs
from ..errors import UnsupportedError
from ..records import ScoringRequest
from .api import EncodedInputs, InferenceRequest, InferenceResponse
from .batcher import Batcher
from .classification import checked_class_count, top_classes
from .context import PlaneContext
from .model import GuardedModel
from .policy import masked, verdict_tensor
from .tensors import shared_memory_error

_BARE_QUEUE_SECONDS = 5


class LocalModel(GuardedModel):
    """A model whose answer comes from the detector's own run, or from the bare model without it."""

    def __init__(self, name: str, path: Path, context: PlaneContext) -> None:
        super().__init__(name, path, context)
        # The bare model has a thread of its own, so that a hung detector stops no answers.
        self._bare = Batcher(
            lambda batch: self.bundle.run_bare(batch),
            _split,
            join_outputs,
            max_wait=_BARE_QUEUE_SECONDS,
            max_bytes=context.options.held_bytes,
            statistics=self.statistics,
        )

    async def infer(self, request: InferenceRequest) -> InferenceResponse:
        start, answered = time.perf_counter(), 0
        try:
            if request.in_sequence:
                raise UnsupportedError("the sidecar keeps no state for sequences; drop sequence_id")
            batch = request.read_inputs(self.spec.inputs)
            if isinstance(batch, EncodedInputs):
                batch = await self._decode(batch, request)
            rows = ScoringRequest(batch, request.id, request.caller)
            response = await self._answer(rows, self._wanted(request, len(rows.batch)))
            answered = len(rows.batch)
            return response
        finally:
            self.statistics.count_request(answered, time.perf_counter() - start)

    async def close(self) -> None:
        await self._bare.close()
        await super().close()

    async def _answer(self, rows: ScoringRequest, wanted: dict[str, int]) -> InferenceResponse:
        try:
            scored = await self._score_before_answer(rows, self._options.deadline)
            verdict = await self._verdict(scored, self._accept(rows, scored)) if scored else None
            hidden = self.policy.rows_to_mask(scored.result) if scored else None
            values = scored.result.outputs if scored else await self._run_bare(rows.batch)
        finally:
            self._score_after_answer(rows, self._accept)

        outputs = {}
        for name, class_count in wanted.items():
            if name not in values:
                outputs[name] = verdict_tensor(name, verdict, len(rows.batch))
                continue
            value = values[name]
            if class_count:
                labels = self.bundle.labels if name == self.spec.class_output else ()
                value = top_classes(value, class_count, labels)
            value = value if hidden is None else masked(value, hidden)
            outputs[name] = value if class_count else self.outputs[name].from_rows(value)
        return InferenceResponse(outputs, self.policy.parameters(verdict))

    async def _run_bare(self, batch: Batch) -> Outputs:
        outcome = self._bare.submit(batch)
        try:
            return await outcome
        finally:
            self._bare.withdraw(outcome)

    def _wanted(self, request: InferenceRequest, rows: int) -> dict[str, int]:
        """The outputs to give, each with its `class_count`. By default, the model's own."""
        wanted = {}
        for name, class_count, shared_memory in request.outputs:
            self.policy.require_exposed(name)
            if name not in self.outputs:
                raise InputError(
                    f"the outputs are {', '.join(self.outputs)}; '{name}' is not one of them"
                )
            if shared_memory:
                raise shared_memory_error(name)
            wanted[name] = checked_class_count(class_count, self.outputs[name], rows)
        return wanted or {spec.name: 0 for spec in self.spec.outputs}


def _split(outputs: Outputs, sizes: Sequence[int]) -> Iterator[Outputs]:
    for size, end in zip(sizes, accumulate(sizes), strict=True):
        yield {name: value[end - size : end] for name, value in outputs.items()}
