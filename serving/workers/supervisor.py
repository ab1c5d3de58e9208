"""Start the workers, stand for them as one service, and stop them."""

import asyncio
import multiprocessing
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from ...detector.runtime.cores import usable_cores
from ..addresses import Ports, reserved_port
from ..coordinator import LocalCoordinator
from ..dataplane.statistics import ModelStatistics
from ..errors import LostWorkerError
from ..monitoring.log import Log, in_background
from ..monitoring.metrics import Metrics
from ..options import ServeOptions
from ..service import ModelSummary
from .channel import Channel
from .merging import merged
from .worker import work

_SCRAPE_SECONDS = 2
_EXIT_SECONDS = 5


@dataclass
class _WorkerProcess:
    """A worker, as the supervisor sees it."""

    process: BaseProcess
    channel: Channel
    metrics: list[Metric] = field(default_factory=list)
    """The last that it gave. Leaving a slow worker out would make the counters fall."""


class Supervisor(Collector):
    """The workers as one `Service`. Its `registry` has the sum of their metrics."""

    def __init__(self, options: ServeOptions, metrics: Metrics) -> None:
        self.models: dict[str, ModelSummary] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self._options, self._metrics, self._loop = options, metrics, asyncio.get_running_loop()
        self._workers: list[_WorkerProcess] = []
        self._is_stopping = False

    async def start(self, bundles: Mapping[str, Path], coordinator: LocalCoordinator) -> None:
        options, runtime = self._options, self._options.runtime
        threads = runtime.threads or max(usable_cores() // options.workers, 1)
        options = replace(options, runtime=replace(runtime, threads=threads))
        handlers: dict[str, Callable[..., Any]] = {
            "watch": coordinator.watch,
            "observe": coordinator.observe,
            "statistics": self._statistics,
        }
        for _ in range(options.workers):
            ours, theirs = socket.socketpair()
            with theirs:
                process = multiprocessing.get_context("spawn").Process(
                    target=work, args=(theirs, bundles, options), name="nccr-worker"
                )
                process.start()
            self._workers.append(_WorkerProcess(process, await Channel.over(ours, handlers)))
        self.models, *_ = await self._ask_all("load", coordinator.secret)

    async def is_ready(self) -> bool:
        return not self._is_stopping and all(await self._ask_all("is_ready"))

    def reload(self) -> None:
        for worker in self._workers:
            worker.channel.call("reload")

    @asynccontextmanager
    async def listening(self, ports: Ports) -> AsyncIterator[Ports]:
        with ExitStack() as stack:
            grpc, http = (
                None
                if port is None
                else stack.enter_context(reserved_port(self._options.host, port, option))
                for port, option in zip(ports, ("--port", "--http-port"), strict=True)
            )
            await self._ask_all("listen", Ports(grpc, http))
            try:
                yield Ports(grpc, http)
            finally:
                self._is_stopping = True
                stops = [worker.channel.call("stop") for worker in self._workers]
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._options.grace + _EXIT_SECONDS):
                        await asyncio.gather(*stops, return_exceptions=True)

    async def first_to_end(self) -> BaseProcess:
        ends = {asyncio.create_task(w.channel.closed.wait()): w.process for w in self._workers}
        try:
            ended, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for end in ends:
                end.cancel()
        return ends[ended.pop()]

    async def close(self) -> None:
        for worker in self._workers:
            worker.channel.close()
        for worker in self._workers:
            await asyncio.to_thread(worker.process.join, _EXIT_SECONDS)
            worker.process.kill()

    def collect(self) -> list[Metric]:
        """Runs on the metrics port's thread."""
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._scrape(), self._loop).result(2 * _SCRAPE_SECONDS)
        return merged(chain(self._metrics.registry.collect(), *(w.metrics for w in self._workers)))

    async def _scrape(self) -> None:
        async def renew(worker: _WorkerProcess) -> None:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(_SCRAPE_SECONDS):
                    worker.metrics = await worker.channel.call("metrics")

        await asyncio.gather(*map(renew, self._workers))

    async def _statistics(self, model: str) -> ModelStatistics:
        return ModelStatistics.total(await self._ask_all("statistics", model))

    async def _ask_all(self, name: str, *arguments: object) -> list[Any]:
        calls = (worker.channel.call(name, *arguments) for worker in self._workers)
        answers = await asyncio.gather(*calls, return_exceptions=True)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return answers


@asynccontextmanager
async def open_supervisor(
    bundles: Mapping[str, Path],
    options: ServeOptions,
    metrics: Metrics,
    log: Log,
    coordinator: LocalCoordinator,
    on_lost_worker: Callable[[], None],
) -> AsyncIterator[Supervisor]:
    """A lost worker ends the sidecar, as the crash of a lone process would, for a clean restart."""
    supervisor, lost = Supervisor(options, metrics), list[BaseProcess]()

    async def watch() -> None:
        lost.append(await supervisor.first_to_end())
        log.write("error", "worker", f"worker {lost[0].pid} has ended, so the sidecar stops")
        on_lost_worker()

    try:
        await supervisor.start(bundles, coordinator)
        async with in_background(watch(), log):
            yield supervisor
    except ConnectionError:
        lost.append(await supervisor.first_to_end())
    finally:
        await supervisor.close()
    if lost:
        raise LostWorkerError(
            f"a worker ended with status {lost[0].exitcode}. If that is -9, memory may have run "
            "out, since each worker loads every bundle; give more, or fewer --workers"
        )
