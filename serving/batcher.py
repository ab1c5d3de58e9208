"""Dynamic batching: the requests that arrive while the model is busy run together next."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from ..detector.batch import Batch
from .errors import OverloadedError
from .limits import MAX_BATCH_ROWS, MAX_QUEUED_REQUESTS

_T = TypeVar("_T")

_FORGETTING = 0.8
"""How much of the earlier runs' weight is left after each run, in the estimate of the pace."""


class RunObserver(Protocol):
    def __call__(self, *, rows: int, requests: int, waited: float, seconds: float) -> None: ...


@dataclass(frozen=True)
class _Job:
    batch: Batch
    size: int
    arrival: float


class Batcher(Generic[_T]):
    """Owns the one thread that calls `run`. Use it from one event loop.

    `split` cuts the outcome of a merged run into parts with the given numbers of rows.
    """

    def __init__(
        self,
        run: Callable[[Batch], _T],
        split: Callable[[_T, Sequence[int]], Iterable[_T]],
        *,
        max_wait: float,
        max_bytes: int,
        observe: RunObserver,
    ) -> None:
        self._run, self._split, self._observe = run, split, observe
        self._max_wait, self._max_bytes = max_wait, max_bytes
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="nccr-model")
        self._queue: OrderedDict[asyncio.Future[_T], _Job] = OrderedDict()
        self._queued_bytes = 0
        self._worker: asyncio.Task[None] | None = None
        self._past_seconds, self._past_bytes = 0.0, 1.0
        self._due: float | None = None

    def __len__(self) -> int:
        return len(self._queue)

    def submit(self, batch: Batch) -> asyncio.Future[_T]:
        """Raises `OverloadedError` at once if the queue is too long, in size or in time."""
        size = batch.nbytes
        if (
            len(self._queue) >= MAX_QUEUED_REQUESTS
            or (self._queue and self._queued_bytes + size > self._max_bytes)
            or self._expected_wait() > self._max_wait
        ):
            raise OverloadedError("nccr: the queue is full; retry later, or add replicas")
        outcome: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._queue[outcome] = _Job(batch, size, time.monotonic())
        self._queued_bytes += size
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        return outcome

    def withdraw(self, outcome: asyncio.Future[_T]) -> None:
        """Cancel it, unless its run has begun."""
        if job := self._queue.pop(outcome, None):
            self._queued_bytes -= job.size
            outcome.cancel()

    async def close(self) -> None:
        if self._worker:
            await self._worker
        self._thread.shutdown()

    def _seconds_for(self, size: int) -> float:
        return size * self._past_seconds / self._past_bytes

    def _expected_wait(self) -> float:
        # An overdue run is taken to need as long again, so that a hung one closes the queue.
        running = 0 if self._due is None else abs(self._due - time.monotonic())
        return running + self._seconds_for(self._queued_bytes)

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while jobs := self._take_batch():
            batches = [job.batch for job in jobs.values()]
            size, start = sum(job.size for job in jobs.values()), time.monotonic()
            self._due = start + self._seconds_for(size)
            outcomes = await loop.run_in_executor(self._thread, self._attempt, batches)
            seconds, self._due = time.monotonic() - start, None
            self._past_seconds = _FORGETTING * self._past_seconds + seconds
            self._past_bytes = _FORGETTING * self._past_bytes + size
            waited = sum(start - job.arrival for job in jobs.values())
            self._observe(
                rows=sum(map(len, batches)), requests=len(jobs), waited=waited, seconds=seconds
            )
            for future, outcome in zip(jobs, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._worker = None

    def _take_batch(self) -> dict[asyncio.Future[_T], _Job]:
        jobs: dict[asyncio.Future[_T], _Job] = {}
        rows, form = 0, None
        for future, job in self._queue.items():
            if jobs and (rows + len(job.batch) > MAX_BATCH_ROWS or job.batch.form != form):
                break
            jobs[future], rows, form = job, rows + len(job.batch), job.batch.form
        for future in jobs:
            self._queued_bytes -= self._queue.pop(future).size
        return jobs

    def _attempt(self, batches: list[Batch]) -> list[_T | Exception]:
        try:
            if len(batches) == 1:
                return [self._run(batches[0])]
            return list(self._split(self._run(Batch.join(batches)), [len(b) for b in batches]))
        except Exception as error:
            if len(batches) == 1:
                return [error]
        # One of them broke the run. Alone, each gets its own answer or its own error.
        return [outcome for batch in batches for outcome in self._attempt([batch])]
