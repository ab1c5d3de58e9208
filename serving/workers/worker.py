"""A worker process: a `Service` that does as the supervisor says, and ends when that does."""

import signal
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from .. import event_loop
from ..addresses import Ports
from ..dataplane.context import Probing
from ..dataplane.statistics import ModelStatistics
from ..limits import MAX_PENDING_OBSERVATIONS
from ..monitoring.log import Log
from ..monitoring.metrics import Metrics
from ..options import ServeOptions
from ..records import Caller, Observation
from ..service import ModelSummary, Service, open_service
from .channel import Channel, Handlers


def work(end: socket.socket, bundles: Mapping[str, Path], options: ServeOptions) -> None:
    # A terminal or systemd signals every process, and the supervisor must choose the order.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    event_loop.run(_ServingWorker(bundles, options).run(end))


class _ServingWorker:
    """The supervisor's calls, and the `Coordinator` that leads to the supervisor's own."""

    def __init__(self, bundles: Mapping[str, Path], options: ServeOptions) -> None:
        self.secret = 0
        self._bundles, self._options, self._metrics = bundles, options, Metrics()
        self._log = Log(self._metrics.dropped_lines.inc)
        self._stack = AsyncExitStack()
        self._service: Service

    async def run(self, end: socket.socket) -> None:
        handlers: Handlers = {
            "load": self._load,
            "listen": self._listen,
            "is_ready": lambda: self._service.is_ready(),
            "reload": lambda: self._service.reload(),
            "metrics": lambda: list(self._metrics.registry.collect()),
            "statistics": lambda model: self._service.plane.models[model].statistics,
            "stop": self._stack.aclose,
        }
        self._channel = await Channel.over(end, handlers)
        try:
            async with self._stack:
                await self._channel.closed.wait()
        finally:
            self._log.close()

    async def watch(self, model: str, classes: int) -> None:
        await self._channel.call("watch", model, classes)

    def observe(self, observation: Observation) -> Probing:
        if self._channel.open_calls >= MAX_PENDING_OBSERVATIONS or self._channel.closed.is_set():
            self._metrics.dropped_lines.inc(sum(bool(row.reason) for row in observation.rows))
            return False
        # gRPC's own pairs cannot be pickled.
        caller = observation.caller
        plain = Caller(caller.peer, [(name, value) for name, value in caller.headers])
        return self._channel.call("observe", observation._replace(caller=plain))

    async def statistics(self, model: str, own: ModelStatistics) -> ModelStatistics:
        total: ModelStatistics = await self._channel.call("statistics", model)
        return total

    async def _load(self, secret: int) -> dict[str, ModelSummary]:
        self.secret = secret
        opening = open_service(self._bundles, self._options, self._metrics, self._log, self)
        self._service = await self._stack.enter_async_context(opening)
        return self._service.models

    async def _listen(self, ports: Ports) -> None:
        await self._stack.enter_async_context(self._service.listening(ports))
        event_loop.settle_memory()
