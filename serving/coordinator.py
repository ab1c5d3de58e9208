"""What must be one however many processes serve: the traffic monitors, and their secret."""

import secrets

from .dataplane.statistics import ModelStatistics
from .monitoring.log import Log
from .monitoring.metrics import Metrics, TrafficMetrics
from .monitoring.traffic import TrafficMonitor
from .options import ServeOptions
from .records import Observation


class LocalCoordinator:
    """The data plane's `Coordinator` in a lone process. A supervisor keeps one for its workers."""

    def __init__(self, options: ServeOptions, metrics: Metrics, log: Log) -> None:
        self.secret = secrets.randbits(128)
        self._options, self._metrics, self._log = options, metrics, log
        self._monitors: dict[str, TrafficMonitor] = {}

    async def watch(self, model: str, classes: int) -> None:
        if model not in self._monitors:
            metrics = TrafficMetrics(self._metrics, model)
            monitor = TrafficMonitor(model, classes, self._options, metrics, self._log)
            self._monitors[model] = monitor

    def observe(self, observation: Observation) -> bool:
        return self._monitors[observation.model].observe(observation)

    async def statistics(self, model: str, own: ModelStatistics) -> ModelStatistics:
        return own

    def close(self) -> None:
        for monitor in self._monitors.values():
            monitor.close()
