"""Get a request's verdict in time, or count why there is none. Each row is counted once."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

from ...detector.batch import Batch
from ...detector.detector import check_rows, probe_of
from ...detector.errors import InputError
from ...detector.range_gate import RangeGate
from ...detector.result import join, split
from ..errors import OverloadedError, Status, StatusError, TooLargeError, is_fault
from ..file_watcher import FileWatcher
from ..monitoring.metrics import ModelMetrics, UnscoredCause
from ..monitoring.sketches import Sketcher, scored_rows
from ..records import Action, Observation, ScoredRows, ScoringRequest
from .api import EncodedInputs, InferenceRequest, InferenceResponse
from .batcher import Batcher
from .bundle import LoadedBundle
from .context import PlaneContext, Probing
from .policy import Policy, RequestVerdict
from .statistics import ModelStatistics

# A client that could foresee which requests are sampled would attack between them.
_SECRET_RANDOM = random.SystemRandom()


class GuardedModel(ABC):
    """A served model with its bundle and its scoring queue. A subclass supplies the answer."""

    def __init__(self, name: str, path: Path, context: PlaneContext) -> None:
        options = context.options
        self.name, self._path, self._context = name, path, context
        self._options, self._log = options, context.log
        self.metrics = ModelMetrics(context.metrics, name)
        self.policy = Policy(options)
        self.statistics = ModelStatistics()
        self._watcher = FileWatcher(path)
        self.bundle = LoadedBundle(path, options)
        self.metrics.show_bundle(self.bundle.id, self.bundle.detector)
        self.spec = self.bundle.spec
        """Its inputs and outputs hold for every later bundle too."""
        self.outputs = {spec.name: spec for spec in self.spec.outputs} | self.policy.outputs
        """What a client may ask for: the model's own outputs, and those of the verdict."""
        self._sketcher = Sketcher(context.coordinator.secret) if options.probing else None
        # A call to the upstream must go out first, and a GPU can hang.
        on_loop = not (options.upstream or probe_of(self.bundle.detector).target.is_gpu)
        self._batcher = Batcher(
            self._run_detector,
            _split,
            _join,
            max_wait=options.deadline / 2,
            max_bytes=options.held_bytes,
            statistics=self.statistics,
            is_more_coming=context.admission.is_more_coming if on_loop else None,
        )
        self.metrics.queued.set_function(self._batcher.__len__)

    @abstractmethod
    async def infer(self, request: InferenceRequest) -> InferenceResponse:
        """Answer an admitted request as the policy allows."""

    async def reload(self, *, force: bool) -> None:
        """Load the bundle's file again if it has changed, while the old bundle goes on serving."""
        if not (await asyncio.to_thread(self._watcher.has_changed) or force):
            return
        log = partial(self._log.write, model=self.name)
        try:
            new = await asyncio.to_thread(LoadedBundle, self._path, self._options)
            if new.signature != self.bundle.signature:
                raise InputError(
                    f"the model in {self._path} goes from {new.signature}, and clients expect "
                    f"{self.bundle.signature}; if that is meant, restart the sidecar"
                )
        except Exception as error:  # Whatever is wrong with the new one, the old one still works.
            self.metrics.count_reload(loaded=False)
            log("error", "reload_failed", f"bundle {self.bundle.id} stays in use: {error}")
            return
        self.bundle = new
        self.metrics.show_bundle(new.id, new.detector)
        self.metrics.count_reload(loaded=True)
        log("info", "reloaded", f"bundle {new.id} is in use")
        for warning in new.detector.report.get("warnings", ()):
            log("warning", "bundle", warning)

    async def close(self) -> None:
        await self._batcher.close()

    async def _decode(self, inputs: EncodedInputs, request: InferenceRequest) -> Batch:
        try:
            x = await self._context.decoding.decode(inputs, self.bundle.decoder, request)
        except StatusError as error:
            if not isinstance(error, TooLargeError):
                self._count_failure(len(inputs.files), error)
            raise
        return Batch.of({self.spec.input.name: x, **inputs.others}, self.spec.inputs)

    async def _score_before_answer(self, rows: ScoringRequest, seconds: float) -> ScoredRows | None:
        """Returns None if the request is to be answered unscored, and raises if it is not to be.

        Unscored rows are counted here. The caller counts scored ones, usually by `_accept`.
        """
        if self._options.scoring == "after" or self._is_sampled_out(rows):
            return None
        try:
            scored = self._batcher.run_if_idle(rows.batch)
            return scored or await self._wait_for_scores(rows, seconds)
        except asyncio.CancelledError:
            self.metrics.count_unscored(len(rows.batch), "cancelled")
            raise
        except Exception as error:
            self._count_failure(len(rows.batch), error)
            if self.policy.answers_despite(error):
                return None
            raise

    def _score_after_answer(
        self, rows: ScoringRequest, count: Callable[[ScoringRequest, ScoredRows], object]
    ) -> None:
        """With `--scoring after`, queue the rows and have `count` called once they are scored."""
        if self._options.scoring == "before" or self._is_sampled_out(rows):
            return

        def finish(outcome: asyncio.Future[ScoredRows]) -> None:
            if error := outcome.exception():
                self._count_failure(len(rows.batch), error)
            else:
                count(rows, outcome.result())

        try:
            self._batcher.submit(rows.batch).add_done_callback(finish)
        except OverloadedError as error:
            self._count_failure(len(rows.batch), error)

    def _accept(self, rows: ScoringRequest, scored: ScoredRows) -> Probing:
        """Count the scores as the request's verdict."""
        self.metrics.count_verdicts(scored.rows)
        return self._observe(rows, scored, self.policy.action)

    async def _verdict(self, scored: ScoredRows, probing: Probing) -> RequestVerdict:
        """A client that is shown no verdict need not wait for the supervisor's part of it."""
        if not isinstance(probing, bool):
            probing = self._options.expose != "none" and await asyncio.shield(probing)
        return RequestVerdict(scored, probing)

    def _observe(self, rows: ScoringRequest, scored: ScoredRows, action: Action) -> Probing:
        inputs, sampled, share = {}, set(), self._options.keep_sample
        if self._options.quarantine:
            for place, row in enumerate(scored.rows):
                # A client's wrong scaling is nothing to fit a detector on.
                if share and row.reason != RangeGate.reason and _SECRET_RANDOM.random() < share:
                    sampled.add(place)
                if row.reason or place in sampled:
                    one = rows.batch[place : place + 1]
                    inputs[place] = {**self.spec.input.as_sent(one.x), **one.others}
        seen = Observation(
            self.name, scored.rows, action, rows.request_id, rows.caller, inputs, sampled
        )
        return self._context.coordinator.observe(seen)

    def _is_sampled_out(self, rows: ScoringRequest) -> bool:
        if self._options.sample == 1 or _SECRET_RANDOM.random() < self._options.sample:
            return False
        self.metrics.count_unscored(len(rows.batch), "sampled")
        return True

    async def _wait_for_scores(self, rows: ScoringRequest, seconds: float) -> ScoredRows:
        outcome = self._batcher.submit(rows.batch)
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.shield(outcome)
        except (TimeoutError, asyncio.CancelledError) as stop:
            answered = isinstance(stop, TimeoutError) and self._options.fails_open
            # Rows that the upstream answers stay queued, so that they are still examined. Without
            # an upstream, the bare model needs the same cores to work out the answer.
            if not (answered and self._options.upstream):
                self._batcher.withdraw(outcome)
            action: Action = "answered" if answered else "unanswered"
            outcome.add_done_callback(partial(self._observe_late, rows, action))
            if isinstance(stop, TimeoutError):
                raise StatusError(
                    Status.DEADLINE_EXCEEDED,
                    f"nccr: no verdict on {len(rows.batch)} rows within the {seconds:g} s "
                    "allowed; send fewer at once, or raise --scoring-deadline",
                ) from None
            raise

    def _observe_late(
        self, rows: ScoringRequest, action: Action, late: asyncio.Future[ScoredRows]
    ) -> None:
        """Scores that come too late for the client are still evidence for the alerts."""
        if not late.cancelled() and not late.exception():
            self._observe(rows, late.result(), action)

    def _count_failure(self, rows: int, error: BaseException) -> None:
        cause: UnscoredCause = "malformed"
        if is_fault(error):
            cause = "fault"
            self._log.fault(error, model=self.name)
        elif isinstance(error, StatusError):
            cause = "overload" if isinstance(error, OverloadedError) else "deadline"
            message = f"rows are going unscored ({error})"
            self._log.warn_throttled("unscored", message, model=self.name)
        self.metrics.count_unscored(rows, cause)

    def _run_detector(self, batch: Batch) -> ScoredRows:
        """May run on the batcher's thread. It reads `bundle` once, as a reload may replace it."""
        bundle = self.bundle
        self.metrics.batch_rows.observe(len(batch))
        result = check_rows(bundle.detector, batch, self.metrics.second_passes.inc)
        rows = scored_rows(batch, result, self._sketcher, bundle.id, is_table=bundle.is_table)
        return ScoredRows(result, rows)


def _split(scored: ScoredRows, sizes: Sequence[int]) -> Iterator[ScoredRows]:
    for result, end in zip(split(scored.result, sizes), accumulate(sizes), strict=True):
        yield ScoredRows(result, scored.rows[end - len(result) : end])


def _join(parts: Sequence[ScoredRows]) -> ScoredRows:
    rows = [row for part in parts for row in part.rows]
    return ScoredRows(join([part.result for part in parts]), rows)
