"""Whether the sidecar should get traffic. It is live for as long as it answers at all."""

import asyncio

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from ..dataplane.plane import DataPlane
from .protocol.messages import SERVICE
from .upstream import Upstream

_POLL_SECONDS = 1
_MISSING = (
    "the upstream has no ready model of this name, so the sidecar is not ready; if the model has "
    "another name there, serve the bundle as NAME=BUNDLE"
)
_STATUS = health_pb2.HealthCheckResponse


class Readiness:
    """The ready flag. `grpc.health.v1` shows it as the inference service, and liveness as ""."""

    def __init__(self) -> None:
        self.ready = False
        self._servicer = health.aio.HealthServicer()

    def add_to(self, server: grpc.aio.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    async def set(self, ready: bool) -> None:
        self.ready = ready
        status = _STATUS.SERVING if ready else _STATUS.NOT_SERVING
        await self._servicer.set(SERVICE.full_name, status)

    async def follow(self, upstream: Upstream, plane: DataPlane) -> None:
        """Until cancelled, be ready whenever the upstream is ready and has every guarded model."""
        log, was_up, missing = plane.log, None, frozenset[str]()
        while True:
            problem = await upstream.why_unready()
            if (up := problem is None) != was_up:
                was_up = up
                state = "ready" if up else f"not ready: {problem}"
                message = f"the upstream {upstream.address} is {state}"
                log.write("info" if up else "warning", "upstream", message)
            if up:
                before = missing
                missing = frozenset([m for m in plane.models if not await upstream.serves(m)])
                for model in sorted(missing - before):
                    log.write("warning", "upstream", _MISSING, model=model)
                for model in sorted(before - missing):
                    log.write("info", "upstream", "the upstream has it now", model=model)
            if (ready := up and not missing) != self.ready:
                await self.set(ready)
            for model in plane.models:
                plane.metrics.upstream_up.labels(model).set(up and model not in missing)
            await asyncio.sleep(_POLL_SECONDS)
