"""Put the sidecar together, open its ports, and shut it down in order."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .credentials import Certificates, Tokens
from .dataplane.plane import DataPlane, open_data_plane
from .grpc.front import grpc_front
from .grpc.health import Readiness
from .monitoring.log import Log, in_background
from .monitoring.metrics import Metrics
from .monitoring.metrics_port import metrics_port
from .options import ServeOptions


@dataclass(frozen=True)
class Running:
    """A sidecar whose ports are open."""

    grpc_address: str
    metrics_url: str
    plane: DataPlane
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
    async with sidecar(bundles, options) as running:
        on("SIGHUP", running.reload)
        on_ready(running)
        await stop.wait()


@asynccontextmanager
async def sidecar(bundles: Mapping[str, Path], options: ServeOptions) -> AsyncIterator[Running]:
    """The ports open once every bundle is loaded and warmed. The parts stop in reverse order."""
    async with AsyncExitStack() as stack:
        metrics = Metrics()
        log = Log(metrics.dropped_lines.inc)
        stack.callback(log.close)
        tokens = Tokens(options.token_file, log) if options.token_file else None
        certificates = None
        if options.tls_cert and options.tls_key:
            certificates = Certificates(
                options.tls_cert, options.tls_key, options.tls_client_ca, log
            )
        secrets = [secret for secret in (tokens, certificates) if secret]

        plane = await stack.enter_async_context(open_data_plane(bundles, options, metrics, log))
        for model in plane.models.values():
            model.metrics.stale_credentials.set_function(lambda: any(s.is_stale for s in secrets))
        readiness = Readiness()
        host, port = options.metrics_host, options.metrics_port
        url = stack.enter_context(
            metrics_port(host, port, metrics.registry, lambda: readiness.ready)
        )
        front = grpc_front(plane, readiness, tokens, certificates)
        address = await stack.enter_async_context(front)

        asked = asyncio.Event()
        await stack.enter_async_context(in_background(_keep_reloading(plane, secrets, asked), log))
        yield Running(address, url, plane, asked.set)


async def _keep_reloading(
    plane: DataPlane, secrets: Sequence[Tokens | Certificates], asked: asyncio.Event
) -> None:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(plane.options.reload_interval or None):
                await asked.wait()
        force = asked.is_set()
        asked.clear()
        for secret in secrets:
            await asyncio.to_thread(secret.reload, force=force)
        for model in plane.models.values():
            await model.reload(force=force)
