"""One process that answers requests: its data plane, its fronts, and the reloading of its files."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..detector.detector import probe_of
from .addresses import Ports
from .credentials import Certificates, Tokens
from .dataplane.context import Coordinator
from .dataplane.plane import DataPlane, open_data_plane
from .grpc.front import GrpcFront
from .monitoring.log import Log, in_background
from .monitoring.metrics import Metrics
from .options import ServeOptions
from .readiness import Readiness, UpstreamHealth


class ModelSummary(NamedTuple):
    """What the sidecar says of a model as it starts."""

    provider: str
    report: dict[str, Any]


class Front(Protocol):
    """The server of one protocol."""

    @property
    def upstream(self) -> UpstreamHealth | None:
        """The model server that it calls, if any."""

    async def start(self, port: int) -> int:
        """Listen, and give the port that was taken."""

    async def stop(self, seconds: float) -> None:
        """Close the port, and give the calls that are still open this long."""


class Service:
    """Loaded bundles and credentials, which are served while `listening`."""

    def __init__(
        self, plane: DataPlane, tokens: Tokens | None, certificates: Certificates | None
    ) -> None:
        self.plane, self._tokens, self._certificates = plane, tokens, certificates
        self._secrets = [secret for secret in (tokens, certificates) if secret]
        self._readiness, self._reload_asked = Readiness(), asyncio.Event()
        self._stop_by = 0.0
        self.models = {}
        for name, model in plane.models.items():
            model.metrics.stale_credentials.set_function(self._has_stale_secret)
            detector = model.bundle.detector
            self.models[name] = ModelSummary(probe_of(detector).target.provider, detector.report)

    async def is_ready(self) -> bool:
        return self._readiness.ready

    def reload(self) -> None:
        """Have every file read again, whether it has changed or not."""
        self._reload_asked.set()

    @asynccontextmanager
    async def listening(self, ports: Ports) -> AsyncIterator[Ports]:
        """Yields the ports that were taken. On leaving, answer the accepted calls first."""
        log, parts = self.plane.log, (self.plane, self._readiness, self._tokens, self._certificates)
        async with AsyncExitStack() as stack:
            fronts: list[Front] = []

            async def start(front: Front, port: int) -> int:
                fronts.append(front)
                stack.push_async_callback(self._stop, front)
                return await front.start(port)

            await self._readiness.set(not self.plane.options.upstream)
            grpc = None if ports.grpc is None else await start(GrpcFront(*parts), ports.grpc)
            http = None
            if ports.http is not None:
                from .http.front import HttpFront  # aiohttp is slow to import.

                http = await start(HttpFront(*parts), ports.http)
            stack.push_async_callback(self._drain)
            if upstreams := [front.upstream for front in fronts if front.upstream]:
                following = self._readiness.follow(upstreams, self.plane)
                await stack.enter_async_context(in_background(following, log))
            await stack.enter_async_context(in_background(self._keep_reloading(), log))
            yield Ports(grpc, http)

    def _has_stale_secret(self) -> bool:
        return any(secret.is_stale for secret in self._secrets)

    async def _drain(self) -> None:
        """Until the last answer is out, new calls get UNAVAILABLE, which clients retry."""
        grace = self.plane.options.grace
        self._stop_by = time.monotonic() + grace
        await self._readiness.set(False)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.plane.admission.drain(), grace)

    async def _stop(self, front: Front) -> None:
        await front.stop(max(self._stop_by - time.monotonic(), 0))

    async def _keep_reloading(self) -> None:
        asked = self._reload_asked
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.plane.options.reload_interval or None):
                    await asked.wait()
            force = asked.is_set()
            asked.clear()
            for secret in self._secrets:
                await asyncio.to_thread(secret.reload, force=force)
            for model in self.plane.models.values():
                await model.reload(force=force)


@asynccontextmanager
async def open_service(
    bundles: Mapping[str, Path],
    options: ServeOptions,
    metrics: Metrics,
    log: Log,
    coordinator: Coordinator,
) -> AsyncIterator[Service]:
    tokens = Tokens(options.token_file, log) if options.token_file else None
    certificates = None
    if options.tls_cert and options.tls_key:
        certificates = Certificates(options.tls_cert, options.tls_key, options.tls_client_ca, log)
    async with open_data_plane(bundles, options, metrics, log, coordinator) as plane:
        yield Service(plane, tokens, certificates)
