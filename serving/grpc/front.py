"""The gRPC server: its port, its TLS, its health service and its reflection."""

import asyncio
import sys
from contextlib import nullcontext

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ..addresses import cannot_listen, join_address, reserved_port
from ..credentials import Certificates, TlsFiles, Tokens
from ..dataplane.plane import DataPlane
from ..readiness import Readiness
from .protocol.messages import POOL, SERVICE
from .read_limiter import flow_control
from .servicer import Servicer
from .upstream import GrpcUpstream

_STATUS = health_pb2.HealthCheckResponse
_SERVERS = 8 if sys.platform == "linux" else 1
"""A server takes one call in a turn of the event loop. Linux shares connections among several."""


class GrpcFront:
    """`grpc.health.v1` shows readiness as the inference service, and liveness as ""."""

    def __init__(
        self,
        plane: DataPlane,
        readiness: Readiness,
        tokens: Tokens | None,
        certificates: Certificates | None,
    ) -> None:
        options = plane.options
        self._host, self._readiness, self._certificates = options.host, readiness, certificates
        self._is_worker = options.workers > 1
        address = options.grpc_upstream
        self.upstream = GrpcUpstream(address, options) if address else None
        settings = [
            ("grpc.max_receive_message_length", options.message_bytes),
            ("grpc.so_reuseport", int(_SERVERS > 1)),
            *flow_control(options.message_bytes),
        ]
        if options.connection_age:
            # The calls that are open then go on for as long as they like.
            settings.append(("grpc.max_connection_age_ms", round(1000 * options.connection_age)))
        self._health = health.aio.HealthServicer()
        self._servers = [grpc.aio.server(options=settings) for _ in range(_SERVERS)]
        services = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
        servicer = Servicer(plane, self.upstream, readiness, tokens)
        for server in self._servers:
            health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
            reflection.enable_server_reflection(services, server, POOL)
            # It comes last, since it takes every method that the others have left.
            server.add_generic_rpc_handlers([servicer])

    async def start(self, port: int) -> int:
        self._readiness.listeners.append(self._show)
        await self._show(self._readiness.ready)
        # For a worker, the supervisor has reserved the port.
        is_reserved = _SERVERS == 1 or self._is_worker
        with (
            nullcontext(port) if is_reserved else reserved_port(self._host, port, "--port") as port
        ):
            for server in self._servers:
                port = self._listen(server, port)
                await server.start()
        return port

    async def stop(self, seconds: float) -> None:
        await asyncio.gather(*(server.stop(seconds) for server in self._servers))
        if self.upstream:
            await self.upstream.close()

    def _listen(self, server: grpc.aio.Server, port: int) -> int:
        address = join_address(self._host, port)
        try:
            if self._certificates:
                return server.add_secure_port(address, _credentials(self._certificates))
            return server.add_insecure_port(address)
        except RuntimeError as error:
            raise cannot_listen(self._host, port, "--port") from error

    async def _show(self, ready: bool) -> None:
        await self._health.set(SERVICE.full_name, _STATUS.SERVING if ready else _STATUS.NOT_SERVING)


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
