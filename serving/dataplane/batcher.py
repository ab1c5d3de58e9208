"""Dynamic batching: the requests that arrive while the model is busy run together next.

A long request runs a slice at a time, and goes to the back of the queue after each. A quick run
is made on the event loop, since handing it to a thread and back would take as long again.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ...detector.batch import Batch
from ..errors import OverloadedError
from ..limits import MAX_BATCH_ROWS, MAX_QUEUED_REQUESTS
from .lingering import LONGEST_SECONDS, PAUSE_SECONDS, Lingering
from .model_thread import ModelThread
from .statistics import ModelStatistics

_T = TypeVar("_T")

_PACE_DECAY = 0.8
"""The seconds per byte are a moving average, in which each run multiplies older ones by this."""
_SLICE_SHARE = 0.25
"""One run is sized to take at most this share of `max_wait`."""
_QUICK_SECONDS = 0.005


@dataclass(slots=True)
class _QueuedRequest(Generic[_T]):
    """A request in the queue."""

    rest: Batch
    """The rows that have not been run."""
    size: int
    slice_size: int
    """The bytes of one of its slices, as estimated when it arrived."""
    arrival: float
    parts: list[_T] = field(default_factory=list)


_Taken = list[tuple[asyncio.Future[_T], _QueuedRequest[_T], Batch]]


class Batcher(Generic[_T]):
    """A bounded queue in front of the one thread that calls `run`. Use it from one event loop.

    `split` cuts the outcome of a merged run into parts with the given numbers of rows, and `join`
    puts the outcomes of a request's slices together. Only with `is_more_coming` does it run
    anything on the event loop, which is wrong for a device that can hang.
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
        is_more_coming: Callable[[], bool] | None = None,
    ) -> None:
        self._run, self._split, self._join, self._statistics = run, split, join, statistics
        self._max_wait, self._max_bytes = max_wait, max_bytes
        self._thread = ModelThread()
        self._queue: OrderedDict[asyncio.Future[_T], _QueuedRequest[_T]] = OrderedDict()
        self._queued_bytes = self._round_bytes = 0
        self._lingering = Lingering(is_more_coming) if is_more_coming else None
        self._idle = asyncio.Event()
        self._idle.set()
        self._is_woken = False
        self._timer: asyncio.TimerHandle | None = None
        self._past_seconds, self._past_bytes = 0.0, 1.0
        self._due: float | None = None

    def __len__(self) -> int:
        return len(self._queue)

    def run_if_idle(self, batch: Batch) -> _T | None:
        """Run a quick batch at once, unless there are others that it should run with."""
        size = batch.nbytes
        if self._queue or self._due or len(batch) > MAX_BATCH_ROWS:
            return None
        if not self._is_quick(size) or self._is_crowded():
            return None
        start = time.monotonic()
        outcome = self._run(batch)
        self._count_run(len(batch), size, start, [start])
        return outcome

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
            self._thread.count_refusal()
            raise OverloadedError("nccr: the queue is full; retry later, or add replicas")
        outcome: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        self._queue[outcome] = _QueuedRequest(batch, size, slice_size, time.monotonic())
        self._queued_bytes += size
        self._round_bytes += slice_size
        self._idle.clear()
        self._wake()
        return outcome

    def withdraw(self, outcome: asyncio.Future[_T]) -> None:
        """Cancel a request, unless its last run has begun."""
        if self._remove(outcome):
            outcome.cancel()

    async def close(self) -> None:
        await self._idle.wait()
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

    def _is_quick(self, size: int) -> bool:
        """Nothing is quick until a run has been timed."""
        return self._lingering is not None and 0 < self._seconds_for(size) < _QUICK_SECONDS

    def _wake(self) -> None:
        if not (self._due or self._is_woken):
            self._is_woken = True
            asyncio.get_running_loop().call_soon(self._start_or_linger)

    def _start_or_linger(self) -> None:
        self._is_woken = False
        if not (self._queue and self._is_quick(self._queued_bytes)) or len(self) >= MAX_BATCH_ROWS:
            self._start()
        elif not self._timer:
            (self._linger if self._is_crowded() else self._start)()

    def _is_crowded(self) -> bool:
        return self._lingering is not None and self._lingering.is_worth_it(time.monotonic())

    def _linger(self) -> None:
        now, jobs = time.monotonic(), self._queue.values()
        if (
            jobs
            and now - next(reversed(jobs)).arrival < PAUSE_SECONDS
            and now - next(iter(jobs)).arrival < LONGEST_SECONDS
        ):
            self._timer = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._linger)
        else:
            self._start()

    def _start(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._due:
            return
        if not (taken := self._take_batch()):
            self._idle.set()
            return
        batches = [batch for _, _, batch in taken]
        size, start = sum(batch.nbytes for batch in batches), time.monotonic()
        arrivals = [job.arrival for future, job, _ in taken if future not in self._queue]
        self._due = start + self._seconds_for(size)

        def finish(outcomes: list[_T | Exception]) -> None:
            self._due = None
            self._count_run(sum(map(len, batches)), size, start, arrivals)
            # The next run begins before the answers are sent, so that the two overlap.
            self._wake()
            for (future, job, _), outcome in zip(taken, outcomes, strict=True):
                self._deliver(future, job, outcome)

        if self._is_quick(size) and not self._queue:
            finish(self._run_together(batches))
        else:
            loop = asyncio.get_running_loop()
            self._thread.submit(
                lambda: loop.call_soon_threadsafe(finish, self._run_together(batches))
            )

    def _count_run(self, rows: int, size: int, start: float, arrivals: Sequence[float]) -> None:
        """`arrivals` are those of the requests that the run has completed."""
        seconds, waited = time.monotonic() - start, start * len(arrivals) - sum(arrivals)
        self._past_seconds = _PACE_DECAY * self._past_seconds + seconds
        self._past_bytes = _PACE_DECAY * self._past_bytes + size
        if self._lingering:
            self._lingering.count_run(len(arrivals), start + seconds)
        self._statistics.count_run(rows, len(arrivals), waited, seconds)

    def _take_batch(self) -> _Taken[_T]:
        """Take whole requests, which leave the queue, or one slice of a request, which stays."""
        taken: _Taken[_T] = []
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
