"""Open the ports, serve, and shut down in order."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from prometheus_client import start_http_server

from ..detector.detector import Detector
from ..detector.errors import InputError
from .limits import MAX_MESSAGE_BYTES
from .metrics import Metrics
from .model import ServedModel
from .policy import Policy
from .protocol import SERVICE
from .servicer import Servicer

_GRACE_SECONDS = 10
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # With the default, a second server binds the same port silently and takes half the calls.
    ("grpc.so_reuseport", 0),
]


@dataclass(frozen=True)
class Endpoints:
    """Port 0 asks the system for a free one."""

    host: str
    port: int
    metrics_port: int

    @property
    def grpc_address(self) -> str:
        return f"{self._bracketed_host}:{self.port}"

    @property
    def metrics_url(self) -> str:
        return f"http://{self._bracketed_host}:{self.metrics_port}/metrics"

    @property
    def _bracketed_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


async def serve(
    detectors: Mapping[str, Detector],
    policy: Policy,
    wanted: Endpoints,
    on_ready: Callable[[Endpoints], None],
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls already accepted."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with sidecar(detectors, policy, wanted) as bound:
        on_ready(bound)
        await stop.wait()


@asynccontextmanager
async def sidecar(
    detectors: Mapping[str, Detector], policy: Policy, wanted: Endpoints
) -> AsyncIterator[Endpoints]:
    """A running sidecar. Yields the ports that it got."""
    metrics = Metrics()
    models = {name: ServedModel(name, d, policy, metrics) for name, d in detectors.items()}
    server = grpc.aio.server(handlers=[Servicer(models, metrics).handler()], options=_OPTIONS)
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)

    with _metrics_server(metrics, wanted) as metrics_port:
        try:
            port = server.add_insecure_port(wanted.grpc_address)
        except RuntimeError as error:
            raise InputError(
                f"cannot listen on {wanted.grpc_address}: the port is in use or not allowed; "
                "choose another --port"
            ) from error
        await server.start()
        try:
            yield Endpoints(wanted.host, port, metrics_port)
        finally:
            await checks.enter_graceful_shutdown()
            await server.stop(_GRACE_SECONDS)
            for model in models.values():
                await model.close()


@contextmanager
def _metrics_server(metrics: Metrics, wanted: Endpoints) -> Iterator[int]:
    try:
        server, _ = start_http_server(wanted.metrics_port, wanted.host, metrics.registry)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot serve {wanted.metrics_url}: {error}; choose another --metrics-port or --host"
        ) from error
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
