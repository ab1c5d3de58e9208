"""Get a request's verdict in time, or count why there is none. Each row is counted once."""

import asyncio
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from ...detector.batch import Batch
from ...detector.detector import check_rows
from ...detector.errors import InputError
from ...detector.result import Result, join, split
from ..bundle_slot import BundleSlot
from ..errors import LateError, OverloadedError
from ..monitoring.log import Log
from ..monitoring.metrics import Cause, ModelMetrics
from ..monitoring.traffic import Action, Inquiry, Scored, Witness
from ..options import ServeOptions
from .batcher import Batcher, RunObserver

_ACTIONS: dict[str, Action] = {"shadow": "answered", "enforce": "refused", "mask": "masked"}
_SHARE_OF_CLIENTS_TIME = 0.5


@dataclass(frozen=True)
class Verdict:
    result: Result
    probing: bool


class Scoring:
    def __init__(
        self,
        model: str,
        slot: BundleSlot,
        witness: Witness,
        settings: ServeOptions,
        *,
        metrics: ModelMetrics,
        log: Log,
        observe: RunObserver,
    ) -> None:
        self._model, self._slot, self._witness = model, slot, witness
        self._settings, self._metrics, self._log = settings, metrics, log
        # A client that could foresee the draws would attack between them.
        self._draw = random.SystemRandom().random
        self._batcher = Batcher(
            self._score,
            _split,
            _join,
            max_wait=settings.deadline / 2,
            max_bytes=settings.held_bytes,
            observe=observe,
        )
        metrics.follow_queue(self._batcher.__len__)

    async def before_answer(self, inquiry: Inquiry) -> Verdict | None:
        """None if the request is to be answered without a verdict. Raises if it is not to be."""
        scored = await self.score(inquiry)
        return self.accept(inquiry, scored) if scored else None

    async def score(self, inquiry: Inquiry) -> Scored | None:
        """As `before_answer`, but the rows are not counted until `accept` or `set_aside`."""
        if self._settings.scoring == "after" or self._is_left_out(inquiry):
            return None
        try:
            return await self._wait_for(inquiry)
        except asyncio.CancelledError:
            self._metrics.count_unscored(len(inquiry.batch), "cancelled")
            raise
        except Exception as error:
            self._count_failure(inquiry, error)
            if self._settings.fails_open and (
                self._settings.mode == "shadow" or not isinstance(error, InputError)
            ):
                return None
            raise

    def accept(self, inquiry: Inquiry, scored: Scored) -> Verdict:
        self._metrics.count_verdicts(scored.result)
        probing = self._witness.observe(inquiry, scored, _ACTIONS[self._settings.mode])
        return Verdict(scored.result, probing)

    def set_aside(self, inquiry: Inquiry, scored: Scored) -> None:
        """The upstream's answer is another model's. What was flagged is still evidence."""
        self._metrics.count_unscored(len(inquiry.batch), "disagreement")
        action = _ACTIONS[self._settings.mode] if self._settings.fails_open else "unanswered"
        self._witness.observe(inquiry, scored, action)

    def after_answer(
        self, inquiry: Inquiry, settle: Callable[[Inquiry, Scored], object] | None = None
    ) -> None:
        """Does nothing unless that is when scoring is due. `settle` stands in for `accept`."""
        if self._settings.scoring == "before" or self._is_left_out(inquiry):
            return

        def finish(outcome: asyncio.Future[Scored]) -> None:
            if error := outcome.exception():
                self._count_failure(inquiry, error)
            else:
                (settle or self.accept)(inquiry, outcome.result())

        try:
            self._batcher.submit(inquiry.batch).add_done_callback(finish)
        except OverloadedError as error:
            self._count_failure(inquiry, error)

    async def close(self) -> None:
        await self._batcher.close()

    def _is_left_out(self, inquiry: Inquiry) -> bool:
        if self._settings.sample == 1 or self._draw() < self._settings.sample:
            return False
        self._metrics.count_unscored(len(inquiry.batch), "sampled")
        return True

    async def _wait_for(self, inquiry: Inquiry) -> Scored:
        outcome, seconds = self._batcher.submit(inquiry.batch), self._patience(inquiry)
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.shield(outcome)
        except (TimeoutError, asyncio.CancelledError) as stop:
            answered = isinstance(stop, TimeoutError) and self._settings.fails_open
            # With no upstream the answer is still to be worked out, and needs the same cores.
            if not (answered and self._settings.upstream):
                self._batcher.withdraw(outcome)
            action: Action = "answered" if answered else "unanswered"
            outcome.add_done_callback(partial(self._witness_late, inquiry, action))
            if isinstance(stop, TimeoutError):
                raise LateError(
                    f"nccr: no verdict on {len(inquiry.batch)} rows within the {seconds:g} s "
                    "allowed; send fewer at once, or raise --scoring-deadline"
                ) from None
            raise

    def _patience(self, inquiry: Inquiry) -> float:
        """In shadow mode the verdict must not make a client miss an upstream's timely answer.

        In the other modes that would let a client choose to go unscored.
        """
        settings, left = self._settings, inquiry.call.time_left()
        if (
            left is not None
            and settings.upstream
            and settings.mode == "shadow"
            and settings.fails_open
        ):
            return min(settings.deadline, _SHARE_OF_CLIENTS_TIME * left)
        return settings.deadline

    def _witness_late(self, inquiry: Inquiry, action: Action, late: asyncio.Future[Scored]) -> None:
        """Too late for the client, but still evidence."""
        if not late.cancelled() and not late.exception():
            self._witness.observe(inquiry, late.result(), action)

    def _count_failure(self, inquiry: Inquiry, error: BaseException) -> None:
        causes: dict[type[BaseException], Cause] = {
            OverloadedError: "overload",
            LateError: "deadline",
            InputError: "malformed",
        }
        cause = causes.get(type(error), "fault")
        self._metrics.count_unscored(len(inquiry.batch), cause)
        if cause == "fault":
            self._log.fault(error, model=self._model)
        elif cause != "malformed":
            message = f"rows are going unscored ({error})"
            self._log.warn_seldom("unscored", message, model=self._model)

    def _score(self, batch: Batch) -> Scored:
        engine = self._slot.engine
        self._metrics.count_batch(len(batch))
        result = check_rows(engine.detector, batch, self._metrics.count_second_passes)
        return Scored(result, self._witness.mark(batch, engine.bundle_id))


def _split(scored: Scored, sizes: Sequence[int]) -> Iterator[Scored]:
    for result, end in zip(split(scored.result, sizes), accumulate(sizes), strict=True):
        yield Scored(result, scored.marks[end - len(result) : end])


def _join(parts: Sequence[Scored]) -> Scored:
    return Scored(join([part.result for part in parts]), [m for part in parts for m in part.marks])
