"""Whether the sidecar should get traffic. It is live for as long as it answers at all."""

import asyncio
import time
from collections.abc import Sequence

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from .log import Log
from .metrics import Metrics
from .protocol.messages import SERVICE
from .upstream import Upstream

_POLL_SECONDS = 1
_MODEL_POLL_SECONDS = 30
"""Seldom, since an upstream may log an error for each question about a model that it lacks."""
_MISSING = (
    "the upstream has no ready model of this name; if the model has another name there, it is "
    "unguarded until you serve the bundle as NAME=BUNDLE"
)
_STATUS = health_pb2.HealthCheckResponse


class Health:
    """In `grpc.health.v1`, the service "" is liveness and the inference service is readiness."""

    def __init__(self, log: Log) -> None:
        self.ready = False
        self._log = log
        self._servicer = health.aio.HealthServicer()

    def add_to(self, server: grpc.aio.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    async def set_ready(self, ready: bool) -> None:
        self.ready = ready
        status = _STATUS.SERVING if ready else _STATUS.NOT_SERVING
        await self._servicer.set(SERVICE.full_name, status)

    async def follow(self, upstream: Upstream, models: Sequence[str], metrics: Metrics) -> None:
        """Be ready whenever the upstream is, until cancelled.

        A model that it lacks is reported, but does not take the other models out of service.
        """
        known, due, missing = None, 0.0, set[str]()
        while True:
            problem = await upstream.why_unready()
            if (ready := problem is None) != known:
                known, due = ready, 0
                await self.set_ready(ready)
                state = "ready" if ready else f"not ready: {problem}"
                message = f"the upstream {upstream.address} is {state}"
                self._log.say("info" if ready else "warning", "upstream", message)
            if time.monotonic() >= due:
                due = time.monotonic() + _MODEL_POLL_SECONDS
                before = missing
                missing = {m for m in models if ready and not await upstream.serves(m)}
                for model in models:
                    metrics.upstream_up.labels(model).set(ready and model not in missing)
                for model in missing - before:
                    self._log.say("warning", "upstream", _MISSING, model=model)
            await asyncio.sleep(_POLL_SECONDS)
