"""Put the sidecar together, open its ports, and shut it down in order."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from .addresses import join_address
from .coordinator import LocalCoordinator
from .event_loop import settle_memory
from .monitoring.log import Log
from .monitoring.metrics import Metrics
from .monitoring.metrics_port import metrics_port
from .options import ServeOptions
from .service import ModelSummary, Service, open_service
from .workers.supervisor import Supervisor, open_supervisor


@dataclass(frozen=True)
class Running:
    """A sidecar whose ports are open. An address is None if that protocol is not served."""

    grpc_address: str | None
    http_url: str | None
    metrics_url: str
    models: Mapping[str, ModelSummary]
    reload: Callable[[], None]
    """Has every file read again, whether it has changed or not."""


async def serve(
    bundles: Mapping[str, Path], options: ServeOptions, on_ready: Callable[[Running], None]
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the calls already accepted."""
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()

    def on(name: str, action: Callable[[], None]) -> None:
        if number := getattr(signal, name, None):
            try:
                loop.add_signal_handler(number, action)
            except NotImplementedError:  # On Windows.
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(action))

    on("SIGINT", stop.set)
    on("SIGTERM", stop.set)
    on("SIGHUP", lambda: None)  # It would otherwise end a sidecar that is still loading.
    async with sidecar(bundles, options, stop.set) as running:
        on("SIGHUP", running.reload)
        settle_memory()
        on_ready(running)
        await stop.wait()


@asynccontextmanager
async def sidecar(
    bundles: Mapping[str, Path], options: ServeOptions, on_lost_worker: Callable[[], None]
) -> AsyncIterator[Running]:
    """The ports open once every bundle is loaded and warmed. The parts stop in reverse order."""
    async with AsyncExitStack() as stack:
        metrics = Metrics()
        log = Log(metrics.dropped_lines.inc)
        stack.callback(log.close)
        coordinator = LocalCoordinator(options, metrics, log)
        stack.callback(coordinator.close)
        parts, registry = (bundles, options, metrics, log, coordinator), metrics.registry
        service: Service | Supervisor
        if options.workers == 1:
            service = await stack.enter_async_context(open_service(*parts))
        else:
            service = await stack.enter_async_context(open_supervisor(*parts, on_lost_worker))
            registry = service.registry
        url = stack.enter_context(
            metrics_port(options.metrics_host, options.metrics_port, registry, service.is_ready)
        )
        grpc, http = await stack.enter_async_context(service.listening(options.ports))
        scheme = "https" if options.tls_cert else "http"
        yield Running(
            None if grpc is None else join_address(options.host, grpc),
            None if http is None else f"{scheme}://{join_address(options.host, http)}",
            url,
            service.models,
            service.reload,
        )
