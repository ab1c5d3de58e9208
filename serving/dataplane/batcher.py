"""Dynamic batching: the requests that arrive while the model is busy run together next.

A long request runs a slice at a time, and goes to the back of the queue after each.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ...detector.batch import Batch
from ..errors import OverloadedError
from ..limits import MAX_BATCH_ROWS, MAX_QUEUED_REQUESTS
from .statistics import ModelStatistics

_T = TypeVar("_T")

_PACE_DECAY = 0.8
"""The seconds per byte are a moving average, in which each run multiplies older ones by this."""
_SLICE_SHARE = 0.25
"""One run is sized to take at most this share of `max_wait`."""


@dataclass
class _QueuedRequest(Generic[_T]):
    """A request in the queue."""

    rest: Batch
    """The rows that have not been run."""
    size: int
    slice_size: int
    """The bytes of one of its slices, as estimated when it arrived."""
    arrival: float
    parts: list[_T] = field(default_factory=list)


class Batcher(Generic[_T]):
    """A bounded queue in front of the one thread that calls `run`. Use it from one event loop.

    `split` cuts the outcome of a merged run into parts with the given numbers of rows, and `join`
    puts the outcomes of a request's slices together.
    """

    def __init__(
        self,
        run: Callable[[Batch], _T],
        split: Callable[[_T, Sequence[int]], Iterable[_T]],
        join: Callable[[Sequence[_T]], _T],
        *,
        max_wait: float,
        max_bytes: int,
        statistics: ModelStatistics,
    ) -> None:
        self._run, self._split, self._join, self._statistics = run, split, join, statistics
        self._max_wait, self._max_bytes = max_wait, max_bytes
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="nccr-model")
        self._queue: OrderedDict[asyncio.Future[_T], _QueuedRequest[_T]] = OrderedDict()
        self._queued_bytes = self._round_bytes = 0
        self._worker: asyncio.Task[None] | None = None
        self._past_seconds, self._past_bytes = 0.0, 1.0
        self._due: float | None = None

    def __len__(self) -> int:
        return len(self._queue)

    def submit(self, batch: Batch) -> asyncio.Future[_T]:
        """Raises `OverloadedError` at once if the queue is too long, in size or in time."""
        size = batch.nbytes
        slice_size = min(size, size // len(batch) * self._slice_rows(size / len(batch)))
        # A short request waits for one round, in which each queued request runs one slice. A long
        # request may wait for everything that is queued.
        ahead = self._round_bytes if slice_size == size else self._queued_bytes
        if (
            len(self._queue) >= MAX_QUEUED_REQUESTS
            or (self._queue and self._queued_bytes + size > self._max_bytes)
            or self._running_seconds() + self._seconds_for(ahead) > self._max_wait
        ):
            raise OverloadedError("nccr: the queue is full; retry later, or add replicas")
        outcome: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._queue[outcome] = _QueuedRequest(batch, size, slice_size, time.monotonic())
        self._queued_bytes += size
        self._round_bytes += slice_size
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        return outcome

    def withdraw(self, outcome: asyncio.Future[_T]) -> None:
        """Cancel a request, unless its last run has begun."""
        if self._remove(outcome):
            outcome.cancel()

    async def close(self) -> None:
        if self._worker:
            await self._worker
        self._thread.shutdown()

    def _remove(self, outcome: asyncio.Future[_T]) -> bool:
        if job := self._queue.pop(outcome, None):
            self._queued_bytes -= job.size
            self._round_bytes -= job.slice_size
        return job is not None

    def _seconds_for(self, size: float) -> float:
        return size * self._past_seconds / self._past_bytes

    def _slice_rows(self, row_bytes: float) -> int:
        allowed, each = _SLICE_SHARE * self._max_wait, self._seconds_for(row_bytes)
        return MAX_BATCH_ROWS if each * MAX_BATCH_ROWS <= allowed else max(int(allowed / each), 1)

    def _running_seconds(self) -> float:
        # An overdue run is taken to need as long again, so that a hung one closes the queue.
        return 0 if self._due is None else abs(self._due - time.monotonic())

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while taken := self._take_batch():
            batches = [batch for _, _, batch in taken]
            size, start = sum(batch.nbytes for batch in batches), time.monotonic()
            ending = [job for future, job, _ in taken if future not in self._queue]
            self._due = start + self._seconds_for(size)
            outcomes = await loop.run_in_executor(self._thread, self._run_together, batches)
            seconds, self._due = time.monotonic() - start, None
            self._past_seconds = _PACE_DECAY * self._past_seconds + seconds
            self._past_bytes = _PACE_DECAY * self._past_bytes + size
            waited = sum(start - job.arrival for job in ending)
            self._statistics.count_run(
                rows=sum(map(len, batches)), requests=len(ending), waited=waited, seconds=seconds
            )
            for (future, job, _), outcome in zip(taken, outcomes, strict=True):
                self._deliver(future, job, outcome)
        self._worker = None

    def _take_batch(self) -> list[tuple[asyncio.Future[_T], _QueuedRequest[_T], Batch]]:
        """Take whole requests, which leave the queue, or one slice of a request, which stays."""
        taken: list[tuple[asyncio.Future[_T], _QueuedRequest[_T], Batch]] = []
        rows, most, form = 0, 0, None
        for future, job in self._queue.items():
            rest = job.rest
            if not taken:
                most, form = self._slice_rows(rest.nbytes / len(rest)), rest.form
                if len(rest) > most:
                    job.rest = rest[most:]
                    return [(future, job, rest[:most])]
            rows += len(rest)
            if rows > most or rest.form != form:
                break
            taken.append((future, job, rest))
        for future, _, _ in taken:
            self._remove(future)
        return taken

    def _deliver(
        self, future: asyncio.Future[_T], job: _QueuedRequest[_T], outcome: _T | Exception
    ) -> None:
        if future.cancelled():
            self._remove(future)
        elif isinstance(outcome, Exception):
            self._remove(future)
            future.set_exception(outcome)
        elif future in self._queue:
            job.parts.append(outcome)
            self._queue.move_to_end(future)
        else:
            future.set_result(self._join([*job.parts, outcome]) if job.parts else outcome)

    def _run_together(self, batches: list[Batch]) -> list[_T | Exception]:
        try:
            if len(batches) == 1:
                return [self._run(batches[0])]
            return list(self._split(self._run(Batch.join(batches)), [len(b) for b in batches]))
        except Exception as error:
            if len(batches) == 1:
                return [error]
        # One of them broke the run. Alone, each gets its own answer or its own error.
        return [outcome for batch in batches for outcome in self._run_together([batch])]
