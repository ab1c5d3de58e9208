"""The gRPC server: its port, its TLS, and the order in which it starts and stops."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import grpc
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection

from ...detector.errors import InputError
from ..addresses import join_address
from ..credentials import Certificates, TlsFiles, Tokens
from ..dataplane.plane import DataPlane
from ..monitoring.log import in_background
from .health import Readiness
from .protocol.messages import POOL, SERVICE
from .read_limiter import CHANNEL_OPTIONS
from .servicer import Servicer
from .upstream import Upstream


@asynccontextmanager
async def grpc_front(
    plane: DataPlane, readiness: Readiness, tokens: Tokens | None, certificates: Certificates | None
) -> AsyncIterator[str]:
    """Serve the data plane, and yield the address. On leaving, answer the accepted calls first."""
    options = plane.options
    async with AsyncExitStack() as stack:
        upstream = Upstream(options.upstream, options) if options.upstream else None
        if upstream:
            stack.push_async_callback(upstream.close)
        server = grpc.aio.server(
            handlers=[Servicer(plane, upstream, readiness, tokens)],
            options=[
                ("grpc.max_receive_message_length", options.max_message_mib * 2**20),
                # By default a second server binds the same port silently and takes half the calls.
                ("grpc.so_reuseport", 0),
                *CHANNEL_OPTIONS,
            ],
        )
        readiness.add_to(server)
        services = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, server, POOL)
        port = _bind(server, join_address(options.host, options.port), certificates)
        await readiness.set(upstream is None)
        await server.start()
        stack.push_async_callback(_stop, server, plane, readiness)
        if upstream:
            following = in_background(readiness.follow(upstream, plane), plane.log)
            await stack.enter_async_context(following)
        yield join_address(options.host, port)


def _bind(server: grpc.aio.Server, address: str, certificates: Certificates | None) -> int:
    try:
        if certificates:
            return server.add_secure_port(address, _credentials(certificates))
        return server.add_insecure_port(address)
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {address}: the port is in use or not allowed; choose another --port"
        ) from error


def _credentials(certificates: Certificates) -> grpc.ServerCredentials:
    """gRPC asks for a renewed certificate at each new connection. Open connections go on."""
    in_use = certificates.current

    def configuration(tls: TlsFiles) -> grpc.ServerCertificateConfiguration:
        pairs = [(tls.key, tls.chain)]
        return grpc.ssl_server_certificate_configuration(pairs, tls.client_authority)

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal in_use
        before, in_use = in_use, certificates.current
        return None if in_use is before else configuration(in_use)

    return grpc.dynamic_ssl_server_credentials(
        configuration(in_use),
        renewed,  # type: ignore[arg-type]
        require_client_authentication=in_use.client_authority is not None,
    )


async def _stop(server: grpc.aio.Server, plane: DataPlane, readiness: Readiness) -> None:
    """Until the last answer is out, new calls get UNAVAILABLE, which clients and proxies retry."""
    end = time.monotonic() + plane.options.grace
    await readiness.set(False)
    with suppress(TimeoutError):
        await asyncio.wait_for(plane.drain(), plane.options.grace)
    await server.stop(max(end - time.monotonic(), 0))
