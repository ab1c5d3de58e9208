"""What the models of one process share."""

import asyncio
from dataclasses import dataclass
from typing import Protocol

from ..monitoring.log import Log
from ..monitoring.metrics import Metrics
from ..options import ServeOptions
from ..records import Observation
from .admission import Admission
from .decoding import DecodingPool
from .statistics import ModelStatistics

Probing = bool | asyncio.Future[bool]
"""Whether any row of a request is probing. A worker has to wait to be told."""


class Coordinator(Protocol):
    """The keeper of what must be one across all workers. A lone process is its own."""

    secret: int
    """The seed of the rows' fingerprints."""

    async def watch(self, model: str, classes: int) -> None:
        """Begin to monitor a model's traffic."""

    def observe(self, observation: Observation) -> Probing:
        """Take note of a scored request, and say whether any of its rows is probing."""

    async def statistics(self, model: str, own: ModelStatistics) -> ModelStatistics:
        """The totals of all workers."""


@dataclass(frozen=True)
class PlaneContext:
    """The options, the monitoring and the shared bounds, as each model gets them."""

    options: ServeOptions
    metrics: Metrics
    log: Log
    coordinator: Coordinator
    admission: Admission
    decoding: DecodingPool
