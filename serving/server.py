"""Put the sidecar together, open its ports, and shut it down in order."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection

from ..detector.errors import InputError
from .addresses import join_address
from .admission import Admission
from .backends import Backend, LocalBackend, UpstreamBackend
from .credentials import Certificates, Tokens
from .dataplane.plane import Inference
from .grpc.health import Health
from .grpc.protocol.messages import POOL, SERVICE
from .grpc.read_limiter import CHANNEL_OPTIONS
from .grpc.servicer import Servicer
from .grpc.upstream import Upstream
from .guard import Guard
from .monitoring.log import Log
from .monitoring.metrics import Metrics
from .monitoring.metrics_port import http_port
from .options import ServeOptions


@dataclass(frozen=True)
class Running:
    grpc_address: str
    metrics_url: str
    guards: Mapping[str, Guard]
    reload: Callable[[], None]
    """Read every file again, changed or not."""


async def serve(
    bundles: Mapping[str, Path], settings: ServeOptions, on_ready: Callable[[Running], None]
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
    on("SIGHUP", lambda: None)
    async with sidecar(bundles, settings) as running:
        on("SIGHUP", running.reload)
        on_ready(running)
        await stop.wait()


@asynccontextmanager
async def sidecar(bundles: Mapping[str, Path], settings: ServeOptions) -> AsyncIterator[Running]:
    """The ports open only once every bundle has been loaded and warmed."""
    if both := sorted(bundles.keys() & settings.pass_through):
        raise InputError(f"'{both[0]}' has a bundle and is in --pass-through; drop one of the two")
    async with AsyncExitStack() as stack:
        metrics = Metrics()
        log = Log(metrics.dropped_lines.inc)
        stack.callback(log.close)
        tokens = Tokens(settings.token_file, log) if settings.token_file else None
        certificates = None
        if settings.tls_cert and settings.tls_key:
            certificates = Certificates(
                settings.tls_cert, settings.tls_key, settings.tls_client_ca, log
            )
        guards = {}
        for name, path in bundles.items():
            guards[name] = Guard(name, path, settings, metrics, log)
            stack.push_async_callback(guards[name].close)

        upstream = Upstream(settings.upstream, settings) if settings.upstream else None
        backend: Backend = (
            UpstreamBackend(guards, upstream, metrics) if upstream else LocalBackend(guards)
        )
        stack.push_async_callback(backend.close)
        admission, status = Admission(settings.held_bytes), Health(log)
        servicer = Servicer(
            Inference(guards, backend, admission, metrics),
            backend,
            status,
            tokens=tokens,
            stopping=admission.closed,
            log=log,
        )
        url = stack.enter_context(
            http_port(
                settings.metrics_host, settings.metrics_port, metrics.registry, lambda: status.ready
            )
        )
        await status.set_ready(upstream is None)
        server, address = await _listen(servicer, status, certificates, settings)
        stack.push_async_callback(_drain, server, admission, status, settings.grace)

        asked = asyncio.Event()
        secrets = [secret for secret in (tokens, certificates) if secret]
        for name in guards:
            gauge = metrics.stale_credentials.labels(name)
            gauge.set_function(lambda: any(secret.is_stale for secret in secrets))
        chores = [_keep_fresh(list(guards.values()), secrets, settings.reload_interval, asked)]
        if upstream:
            chores.append(status.follow(upstream, list(guards), metrics))
        await stack.enter_async_context(_in_background(chores, log))
        yield Running(address, url, guards, asked.set)


async def _listen(
    servicer: Servicer, status: Health, certificates: Certificates | None, settings: ServeOptions
) -> tuple[grpc.aio.Server, str]:
    options = [
        ("grpc.max_receive_message_length", settings.max_message_mib * 2**20),
        # With the default, a second server binds the same port silently and takes half the calls.
        ("grpc.so_reuseport", 0),
        *CHANNEL_OPTIONS,
    ]
    server = grpc.aio.server(handlers=[servicer], options=options)
    status.add_to(server)
    services = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(services, server, POOL)
    wanted = join_address(settings.host, settings.port)
    try:
        if certificates:
            port = server.add_secure_port(wanted, certificates.credentials)
        else:
            port = server.add_insecure_port(wanted)
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {wanted}: the port is in use or not allowed; choose another --port"
        ) from error
    await server.start()
    return server, join_address(settings.host, port)


async def _drain(
    server: grpc.aio.Server, admission: Admission, status: Health, grace: float
) -> None:
    """Until the last answer, new calls get UNAVAILABLE, which clients and proxies retry."""
    end = time.monotonic() + grace
    await status.set_ready(False)
    with suppress(TimeoutError):
        await asyncio.wait_for(admission.close(), grace)
    await server.stop(max(end - time.monotonic(), 0))


async def _keep_fresh(
    guards: Sequence[Guard],
    secrets: Sequence[Tokens | Certificates],
    interval: float,
    asked: asyncio.Event,
) -> None:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(interval or None):
                await asked.wait()
        force = asked.is_set()
        asked.clear()
        for secret in secrets:
            await asyncio.to_thread(secret.refresh, force=force)
        for guard in guards:
            await guard.slot.refresh(force=force)


@asynccontextmanager
async def _in_background(
    chores: Sequence[Coroutine[Any, Any, None]], log: Log
) -> AsyncIterator[None]:
    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.fault(error)

    tasks = [asyncio.create_task(chore) for chore in chores]
    for task in tasks:
        task.add_done_callback(report)
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
