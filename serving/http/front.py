"""The HTTP server: its port, its TLS, and the age of its connections."""

import asyncio
import logging
import socket
import ssl
import time
from typing import Any
from weakref import WeakKeyDictionary

from aiohttp import web

from ..addresses import cannot_listen
from ..credentials import Certificates, Tokens
from ..dataplane.plane import DataPlane
from ..readiness import Readiness
from .handler import HttpHandler
from .upstream import HttpUpstream

_BACKLOG = 2048
_IDLE_SECONDS = 620
"""Longer than a load balancer keeps its connections, or it would send into one that is closing."""
_SILENT = logging.Logger("nccr.http", logging.CRITICAL + 1)
"""aiohttp would print a traceback for each client that speaks no HTTP."""


class HttpFront:
    """An aiohttp server without its router, since every path may belong to the upstream."""

    def __init__(
        self,
        plane: DataPlane,
        readiness: Readiness,
        tokens: Tokens | None,
        certificates: Certificates | None,
    ) -> None:
        self._options, self._stopping = plane.options, plane.admission.stopping
        self._certificates = certificates
        address = plane.options.http_upstream
        self.upstream = HttpUpstream(address, plane.options) if address else None
        self._handler = HttpHandler(plane, self.upstream, readiness, tokens)
        self._first_used: WeakKeyDictionary[object, float] = WeakKeyDictionary()
        self._server = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_SILENT,
            keepalive_timeout=_IDLE_SECONDS,
        )
        self._listener: asyncio.Server | None = None

    async def start(self, port: int) -> int:
        host, is_shared = self._options.host, self._options.workers > 1
        try:
            place: dict[str, Any] = {"host": host, "port": port, "reuse_port": is_shared}
            if host == "::":  # asyncio would leave out IPv4, which gRPC takes there too.
                both = socket.create_server(
                    (host, port), family=socket.AF_INET6, reuse_port=is_shared, dualstack_ipv6=True
                )
                place = {"sock": both}
            self._listener = await asyncio.get_running_loop().create_server(
                self._server,
                ssl=_tls(self._certificates) if self._certificates else None,
                backlog=_BACKLOG,
                **place,
            )
        except (OSError, ValueError) as error:
            raise cannot_listen(host, port, "--http-port") from error
        return int(self._listener.sockets[0].getsockname()[1])

    async def stop(self, seconds: float) -> None:
        if self._listener:
            self._listener.close()
        await asyncio.sleep(0)  # Connections that were just accepted have yet to begin.
        self._server.pre_shutdown()
        # It waits twice this long, and without end for 0.
        await self._server.shutdown(max(seconds / 2, 0.01))
        if self.upstream:
            await self.upstream.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response = await self._handler(request)
        now, limit = time.monotonic(), self._options.connection_age
        age = now - self._first_used.setdefault(request.task, now)  # One task serves a connection.
        if (self._stopping.is_set() or 0 < limit < age) and not response.prepared:
            response.force_close()
        return response


def _tls(certificates: Certificates) -> ssl.SSLContext:
    """Each handshake takes the latest certificate. Open connections go on."""

    def renew(connection: ssl.SSLObject, name: str | None, first: ssl.SSLContext) -> None:
        connection.context = certificates.current.context

    context = certificates.current.context
    context.sni_callback = renew
    return context
