"""Get a request's verdict in time, or count why there is none. Each row is counted once."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

from ...detector.batch import Batch
from ...detector.detector import check_rows
from ...detector.errors import InputError
from ...detector.result import join, split
from ..errors import OverloadedError, Status, StatusError, is_fault
from ..file_watcher import FileWatcher
from ..monitoring.log import Log
from ..monitoring.metrics import Metrics, ModelMetrics, UnscoredCause
from ..monitoring.traffic import Action, TrafficMonitor
from ..options import ServeOptions
from ..records import ScoredRows, ScoringRequest
from .api import InferenceRequest, InferenceResponse
from .batcher import Batcher
from .bundle import LoadedBundle
from .policy import Policy, RequestVerdict
from .statistics import ModelStatistics

# A client that could foresee which requests are sampled would attack between them.
_SECRET_RANDOM = random.SystemRandom()


class GuardedModel(ABC):
    """A served model with its bundle and its scoring queue. A subclass supplies the answer."""

    def __init__(
        self, name: str, path: Path, options: ServeOptions, metrics: Metrics, log: Log
    ) -> None:
        self.name, self._path, self._options, self._log = name, path, options, log
        self.metrics = ModelMetrics(metrics, name)
        self.policy = Policy(options)
        self.statistics = ModelStatistics()
        self._watcher = FileWatcher(path)
        self.bundle = LoadedBundle(path, options)
        self.metrics.show_bundle(self.bundle.id, self.bundle.detector)
        self.spec = self.bundle.spec
        """Its inputs and outputs hold for every later bundle too."""
        self.outputs = {spec.name: spec for spec in self.spec.outputs} | self.policy.outputs
        """What a client may ask for: the model's own outputs, and those of the verdict."""
        self._monitor = TrafficMonitor(name, self.spec, options, self.metrics, log)
        self._batcher = Batcher(
            self._run_detector,
            _split,
            _join,
            max_wait=options.deadline / 2,
            max_bytes=options.held_bytes,
            statistics=self.statistics,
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
        self._monitor.close()

    async def _score_before_answer(self, rows: ScoringRequest, seconds: float) -> ScoredRows | None:
        """Returns None if the request is to be answered unscored, and raises if it is not to be.

        Unscored rows are counted here. The caller counts scored ones, usually by `_accept`.
        """
        if self._options.scoring == "after" or self._is_sampled_out(rows):
            return None
        try:
            return await self._wait_for_scores(rows, seconds)
        except asyncio.CancelledError:
            self.metrics.count_unscored(len(rows.batch), "cancelled")
            raise
        except Exception as error:
            self._count_failure(rows, error)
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
                self._count_failure(rows, error)
            else:
                count(rows, outcome.result())

        try:
            self._batcher.submit(rows.batch).add_done_callback(finish)
        except OverloadedError as error:
            self._count_failure(rows, error)

    def _accept(self, rows: ScoringRequest, scored: ScoredRows) -> RequestVerdict:
        """Count the scores as the request's verdict."""
        self.metrics.count_verdicts(scored.result)
        probing = self._monitor.observe(rows, scored, self.policy.action)
        return RequestVerdict(scored.result, probing)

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
            self._monitor.observe(rows, late.result(), action)

    def _count_failure(self, rows: ScoringRequest, error: BaseException) -> None:
        cause: UnscoredCause = "malformed"
        if is_fault(error):
            cause = "fault"
            self._log.fault(error, model=self.name)
        elif isinstance(error, StatusError):
            cause = "overload" if isinstance(error, OverloadedError) else "deadline"
            message = f"rows are going unscored ({error})"
            self._log.warn_throttled("unscored", message, model=self.name)
        self.metrics.count_unscored(len(rows.batch), cause)

    def _run_detector(self, batch: Batch) -> ScoredRows:
        """Runs on the batcher's thread. It reads `bundle` once, as a reload may replace it."""
        bundle = self.bundle
        self.metrics.batch_rows.observe(len(batch))
        result = check_rows(bundle.detector, batch, self.metrics.second_passes.inc)
        return ScoredRows(result, self._monitor.identify(batch, bundle.id))


def _split(scored: ScoredRows, sizes: Sequence[int]) -> Iterator[ScoredRows]:
    for result, end in zip(split(scored.result, sizes), accumulate(sizes), strict=True):
        yield ScoredRows(result, scored.identities[end - len(result) : end])


def _join(parts: Sequence[ScoredRows]) -> ScoredRows:
    identities = [identity for part in parts for identity in part.identities]
    return ScoredRows(join([part.result for part in parts]), identities)
