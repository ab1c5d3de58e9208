"""Whether the sidecar should get traffic. It is live for as long as it answers at all."""

import asyncio
from collections.abc import Callable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from .log import Log
from .protocol.messages import SERVICE
from .upstream import Upstream

_POLL_SECONDS = 1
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

    async def follow(self, upstream: Upstream, publish: Callable[[bool], None]) -> None:
        """Be ready whenever the upstream is, until cancelled."""
        known = None
        while True:
            ready = await upstream.is_ready()
            if ready != known:
                known = ready
                await self.set_ready(ready)
                publish(ready)
                message = f"the upstream {upstream.address} is {'' if ready else 'not '}ready"
                self._log.say("info" if ready else "warning", "upstream", message)
            await asyncio.sleep(_POLL_SECONDS)
