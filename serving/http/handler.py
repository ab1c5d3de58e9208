"""Answer any HTTP request: check the token, and see whose business it is."""

import asyncio
import re
from typing import Any

import orjson
from aiohttp import ClientError, web

from ..addresses import join_address
from ..credentials import Tokens
from ..dataplane import metadata
from ..dataplane.plane import DataPlane
from ..errors import Status, StatusError
from ..readiness import Readiness
from ..records import Caller
from .bodies import BodyReader
from .forwarding import HttpUpstreamError
from .inference import HttpInference
from .routes import HttpRoute, route_of
from .statuses import http_code
from .upstream import HttpUpstream, passed_on

_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_PLAIN_LOAD = re.compile(rb'\s*(\{\s*("parameters"\s*:\s*\{\s*\}\s*)?\}\s*)?')
"""The body of a load that brings no config and no files."""


class HttpHandler:
    """Every path of the HTTP port."""

    def __init__(
        self,
        plane: DataPlane,
        upstream: HttpUpstream | None,
        readiness: Readiness,
        tokens: Tokens | None,
    ) -> None:
        self._plane, self._upstream = plane, upstream
        self._readiness, self._tokens = readiness, tokens
        self._bodies = BodyReader(plane.options)
        self._inference = HttpInference(plane, upstream, self._bodies)

    async def __call__(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._answer(request)
        except HttpUpstreamError as error:
            return error.answer.as_it_came()
        except Exception as error:
            status, message = self._plane.report(error)
            code = http_code(status, error)
            # A message may quote a client's bytes, which need not be UTF-8.
            response = _json({"error": message.encode(errors="replace").decode()}, code)
            response.headers.update(_ADVICE.get(code, {}))
            return response

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.rel_url.raw_path
        if path == "/v2/health/live":
            return _json({"live": True})
        if path == "/v2/health/ready":
            return _json({"ready": self._readiness.ready}, 200 if self._readiness.ready else 503)
        caller = _caller_of(request)
        if self._tokens:
            self._tokens.require(caller)
        route = route_of(path)
        is_inference = (request.method, route.action) == ("POST", "infer")
        if self._upstream and not (route.is_plain or route.model in self._plane.models):
            is_inference = False  # The name that it seems to have may not be the upstream's.
        if is_inference:
            # Requests that came together are all noted before the first is run, and so batched.
            self._plane.admission.expect(caller)
            await asyncio.sleep(0)
            return await self._inference.answer(request, route, caller)
        if self._upstream:
            return await self._relay(request, route, self._upstream)
        return _json(await self._describe(request, route))

    async def _describe(self, request: web.BaseRequest, route: HttpRoute) -> Any:
        plane, path = self._plane, request.rel_url.raw_path
        if (request.method, path) == ("POST", "/v2/repository/index"):
            return metadata.repository_index(plane)
        if route.kind in ("load", "management"):
            raise metadata.unsupported(path)
        if request.method in ("GET", "HEAD"):
            if path in ("/v2", "/v2/"):
                return metadata.server_metadata()
            if path == "/v2/models/stats" and route.model not in plane.models:
                return await metadata.model_statistics(plane, "", "")
            if route.kind == "model":
                model = plane.find(route.model, route.version)
                match route.action:
                    case "":
                        return metadata.model_metadata(model)
                    case "config":
                        return metadata.model_config(model)
                    case "ready":
                        return {"name": model.name, "ready": True}
                    case "stats":
                        return await metadata.model_statistics(plane, route.model, route.version)
        meant = route.model if route.model in plane.models else next(iter(plane.models))
        raise StatusError(
            Status.NOT_FOUND,
            f"there is no {request.method} {path[:128]}; to run a model, POST to "
            f"/v2/models/{meant}/infer",
        )

    async def _relay(
        self, request: web.BaseRequest, route: HttpRoute, upstream: HttpUpstream
    ) -> web.StreamResponse:
        """The answer is passed on as it arrives, since it may be a stream of events."""
        body = await self._bodies.read(request)
        with self._plane.admission.holding(len(body)):
            self._admit(request, route, body)
            target, headers = request.rel_url.raw_path_qs, request.headers.items()
            async with await upstream.ask(request.method, target, headers, body) as answer:
                response = web.StreamResponse(
                    status=answer.status, headers=passed_on(answer.headers.items())
                )
                response.content_length = answer.content_length
                try:
                    await response.prepare(request)
                    async for chunk in answer.content.iter_any():
                        await response.write(chunk)
                except (ClientError, ConnectionError):
                    # Only a broken connection tells the client that the answer is not whole.
                    if request.transport:
                        request.transport.abort()
                return response

    def _admit(self, request: web.BaseRequest, route: HttpRoute, body: bytes) -> None:
        rules, path = self._plane.pass_through, request.rel_url.raw_path
        if request.method in ("GET", "HEAD", "OPTIONS") and not body:
            return
        if not route.is_plain or route.kind == "other":
            rules.admit(path)
        elif route.kind == "model":
            rules.admit(path, route.model)
        elif route.kind == "load" and not _PLAIN_LOAD.fullmatch(body):
            rules.admit_override(route.model)


def _caller_of(request: web.BaseRequest) -> Caller:
    address = request.transport.get_extra_info("peername") if request.transport else None
    headers = [(name.lower(), value) for name, value in request.headers.items()]
    # gRPC names its callers so too.
    peer = f"ipv{6 if ':' in address[0] else 4}:{join_address(*address[:2])}" if address else ""
    return Caller(peer, headers)


def _json(value: Any, code: int = 200) -> web.Response:
    return web.Response(status=code, body=orjson.dumps(value), content_type="application/json")
