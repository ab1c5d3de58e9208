"""The gRPC server: its port, its TLS, its health service and its reflection."""

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ..addresses import cannot_listen, join_address
from ..credentials import Certificates, TlsFiles, Tokens
from ..dataplane.plane import DataPlane
from ..readiness import Readiness
from .protocol.messages import POOL, SERVICE
from .read_limiter import flow_control
from .servicer import Servicer
from .upstream import GrpcUpstream

_STATUS = health_pb2.HealthCheckResponse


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
        address = options.grpc_upstream
        self.upstream = GrpcUpstream(address, options) if address else None
        settings = [
            ("grpc.max_receive_message_length", options.message_bytes),
            # By default a second server binds the same port silently and takes half the calls.
            ("grpc.so_reuseport", int(options.workers > 1)),
            *flow_control(options.message_bytes),
        ]
        if options.connection_age:
            # The calls that are open then go on for as long as they like.
            settings.append(("grpc.max_connection_age_ms", round(1000 * options.connection_age)))
        self._server = server = grpc.aio.server(options=settings)
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        services = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(services, server, POOL)
        # It comes last, since it takes every method that the others have left.
        server.add_generic_rpc_handlers([Servicer(plane, self.upstream, readiness, tokens)])

    async def start(self, port: int) -> int:
        address = join_address(self._host, port)
        try:
            if self._certificates:
                port = self._server.add_secure_port(address, _credentials(self._certificates))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise cannot_listen(self._host, port, "--port") from error
        self._readiness.listeners.append(self._show)
        await self._show(self._readiness.ready)
        await self._server.start()
        return port

    async def stop(self, seconds: float) -> None:
        await self._server.stop(seconds)
        if self.upstream:
            await self.upstream.close()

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
