"""Dynamic batching: the requests that arrive while the model is busy run together next."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..detector.batch import Batch
from ..detector.result import Result, split
from .errors import OverloadedError
from .limits import MAX_BATCH_ROWS, MAX_QUEUED_BYTES, MAX_QUEUED_REQUESTS


@dataclass(frozen=True)
class _Job:
    batch: Batch
    size: int
    answer: asyncio.Future[Result]


class Batcher:
    """Owns the one thread that calls `check`. Use it from one event loop."""

    def __init__(self, check: Callable[[Batch], Result]) -> None:
        self._check = check
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="nccr-model")
        self._queue: deque[_Job] = deque()
        self._queued_bytes = 0
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, batch: Batch) -> Result:
        size = batch.x.nbytes + sum(value.nbytes for value in batch.others.values())
        if len(self._queue) >= MAX_QUEUED_REQUESTS or self._queued_bytes + size > MAX_QUEUED_BYTES:
            raise OverloadedError("nccr: the queue is full; retry later, or add replicas")
        job = _Job(batch, size, asyncio.get_running_loop().create_future())
        self._queue.append(job)
        self._queued_bytes += size
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        return await job.answer

    async def close(self) -> None:
        if self._worker:
            await self._worker
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while jobs := self._take_batch():
            outcomes = await loop.run_in_executor(
                self._thread, self._run, [job.batch for job in jobs]
            )
            for job, outcome in zip(jobs, outcomes, strict=True):
                if job.answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    job.answer.set_exception(outcome)
                else:
                    job.answer.set_result(outcome)
        self._worker = None

    def _take_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        rows = 0
        while self._queue and (not jobs or rows + len(self._queue[0].batch) <= MAX_BATCH_ROWS):
            if jobs and self._queue[0].batch.form != jobs[0].batch.form:
                break
            job = self._queue.popleft()
            self._queued_bytes -= job.size
            if not job.answer.cancelled():
                jobs.append(job)
                rows += len(job.batch)
        return jobs

    def _run(self, batches: list[Batch]) -> list[Result | Exception]:
        try:
            if len(batches) == 1:
                return [self._check(batches[0])]
            return list(split(self._check(Batch.join(batches)), map(len, batches)))
        except Exception as error:
            if len(batches) == 1:
                return [error]
        # One of them broke the run. Alone, each gets its own answer or its own error.
        return [outcome for batch in batches for outcome in self._run([batch])]
