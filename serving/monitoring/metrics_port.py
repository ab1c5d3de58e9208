"""The metrics port: /metrics, and probes that need no TLS and that no flood of calls delays."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server

from ...detector.errors import InputError
from ..addresses import join_address

_LOOP_TIMEOUT_SECONDS = 3


@contextmanager
def metrics_port(
    host: str,
    port: int,
    registry: CollectorRegistry,
    is_ready: Callable[[], Coroutine[None, None, bool]],
) -> Iterator[str]:
    """Yields the URL of the metrics. Enter it on the event loop that `is_ready` is to run on.

    The sidecar is live if `is_ready` gives any answer in time.
    """
    loop = asyncio.get_running_loop()
    metrics = make_wsgi_app(registry)

    def app(environment: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environment["PATH_INFO"]
        if path not in ("/healthz", "/livez"):
            page: Iterable[bytes] = metrics(environment, start)
            return page
        asked = asyncio.run_coroutine_threadsafe(is_ready(), loop)
        try:
            good = asked.result(_LOOP_TIMEOUT_SECONDS) or path == "/livez"
        except (TimeoutError, ConnectionError):
            asked.cancel()
            good = False
        start("200 OK" if good else "503 Service Unavailable", [("Content-Type", "text/plain")])
        return [b"ok\n" if good else b"not ready\n"]

    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot serve {_url(host, port)}: {error}; "
            "choose another --metrics-port or --metrics-host"
        ) from error
    server.set_app(app)
    try:
        yield _url(host, server.server_port)
    finally:
        server.shutdown()
        server.server_close()


def _url(host: str, port: int) -> str:
    return f"http://{join_address(host, port)}/metrics"
