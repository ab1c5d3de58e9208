"""Serve the review on loopback, to whoever has its address and to no other site."""

import asyncio
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from importlib import resources

import pydantic
from aiohttp import web

from ...detector.errors import InputError, UnreadableError
from ...detector.runtime.session import GraphError
from ...toolkit import reports
from .export import rows_csv, write_zip
from .filters import Filters
from .index import MarkChange
from .pages import ReviewPages

HOST = "127.0.0.1"
_LOOPBACK_NAMES = (HOST, "localhost", "::1")
_MAX_BODY_BYTES = 8 * 2**20
_POLICY = (
    "default-src 'none'; img-src 'self' data:; media-src 'self'; script-src 'self'; "
    "connect-src 'self'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_CHANGES = pydantic.TypeAdapter(list[MarkChange])

_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class ReviewServer:
    """Every path begins with a secret token, which is new at each start."""

    def __init__(self, pages: ReviewPages) -> None:
        self._pages, self._token = pages, secrets.token_urlsafe(24)
        # The model runs for one row at a time, so that it cannot take all threads from the pages.
        self._model_turn = asyncio.Lock()

    async def run(self, port: int, ready: Callable[[str], None]) -> None:
        """`ready` is given the page's address. It runs until it is cancelled."""
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, HOST, port).start()
            except OSError as error:
                raise InputError(
                    f"cannot listen on {HOST}:{port}; give another --port ({error.strerror})"
                ) from error
            ready(f"http://{HOST}:{runner.addresses[0][1]}/{self._token}/")
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()

    def _application(self) -> web.Application:
        pages, number = self._pages, r"{number:\d{1,9}}"
        script = resources.files(reports).joinpath("review.js").read_bytes()
        html, image = "text/html", "image/png"
        routes = {
            "": self._answer(html, lambda r: pages.listing(_filters(r))),
            "review.js": self._answer("text/javascript", lambda r: script),
            f"row-{number}": self._answer(html, lambda r: pages.row(_number(r), _filters(r))),
            f"signal-{number}": self._in_turn(html, lambda r: pages.signal(_number(r))),
            f"{{size:small|picture}}-{number}.png": self._answer(
                image, lambda r: pages.picture(_number(r), small=r.match_info["size"] == "small")
            ),
            f"{{map:flag|answer}}-{number}.png": self._in_turn(
                image, lambda r: pages.heat_map(_number(r), r.match_info["map"])
            ),
            r"mean-{numbers:\d{1,9}(?:-\d{1,9})*}.png": self._answer(
                image, lambda r: pages.mean_picture([*map(int, r.match_info["numbers"].split("-"))])
            ),
            f"sound-{number}.wav": self._answer("audio/wav", lambda r: pages.sound(_number(r))),
            "flagged.csv": self._answer(
                "text/csv", lambda r: rows_csv(_filters(r).rows(pages.index.refresh()), pages.names)
            ),
            "flagged.zip": self._zip,
        }

        @web.middleware
        async def guard(request: web.Request, handler: _Handler) -> web.StreamResponse:
            return await self._guarded(request, handler)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            response.headers.update(_HEADERS)

        app = web.Application(middlewares=[guard], client_max_size=_MAX_BODY_BYTES)
        app.add_routes(web.get(f"/{self._token}/{path}", own) for path, own in routes.items())
        app.router.add_post(f"/{self._token}/marks", self._mark)
        app.on_response_prepare.append(add_headers)
        return app

    async def _guarded(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        token = request.raw_path.partition("?")[0].split("/")[1:2] or [""]
        # Another site may point a name of its own at this machine. A tunnel may change the port.
        if request.url.host not in _LOOPBACK_NAMES or not secrets.compare_digest(
            token[0].encode(errors="replace"), self._token.encode()
        ):
            raise web.HTTPForbidden(text="Open the whole address that nccr review printed.")
        if request.path == f"/{self._token}":
            raise web.HTTPFound(f"/{self._token}/")
        try:
            return await handler(request)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            status, text = 400, f"{' '.join(map(str, problem['loc']))}: {problem['msg']}"
        except UnreadableError as error:
            status, text = 404, f"This row cannot be shown: {error}."
        except (InputError, GraphError, OSError) as error:
            status, text = 500, str(error)
        return _response("text/html", self._pages.message(text), status)

    def _answer(self, kind: str, make: Callable[[web.Request], bytes]) -> _Handler:
        async def answer(request: web.Request) -> web.StreamResponse:
            return _response(kind, await asyncio.to_thread(make, request))

        return answer

    def _in_turn(self, kind: str, make: Callable[[web.Request], bytes]) -> _Handler:
        async def answer(request: web.Request) -> web.StreamResponse:
            async with self._model_turn:
                return await self._answer(kind, make)(request)

        return answer

    async def _mark(self, request: web.Request) -> web.StreamResponse:
        # A browser lets another site send JSON only if the server agrees, and this never does.
        origin = request.headers.get("Origin", str(request.url.origin()))
        if request.content_type != "application/json" or origin != str(request.url.origin()):
            raise web.HTTPForbidden(text="Marks are taken only from the review's own page.")
        changes, index = _CHANGES.validate_json(await request.read()), self._pages.index
        made, problem = await asyncio.to_thread(index.change_marks, changes)
        if len(made) < len(changes):  # Another review of this folder may have moved them.
            await asyncio.to_thread(index.refresh)
        entries = filter(None, (index.entry(change.number) for change in changes))
        marks = {each.number: each.mark for each in entries}
        return web.json_response({"made": made, "problem": problem, "marks": marks})

    async def _zip(self, request: web.Request) -> web.StreamResponse:
        pages, filters = self._pages, _filters(request)
        with tempfile.TemporaryFile() as file:
            rows = filters.rows(await asyncio.to_thread(pages.index.refresh))
            await asyncio.to_thread(write_zip, file, pages.index, rows, pages.names)
            response = web.StreamResponse(headers={"Content-Type": "application/zip"})
            response.content_length = file.tell()
            file.seek(0)
            await response.prepare(request)
            while chunk := file.read(2**20):
                await response.write(chunk)
            return response


def _response(kind: str, body: bytes, status: int = 200) -> web.Response:
    charset = "utf-8" if kind.startswith("text/") else None
    return web.Response(body=body, status=status, content_type=kind, charset=charset)


def _number(request: web.Request) -> int:
    return int(request.match_info["number"])


def _filters(request: web.Request) -> Filters:
    """A form sends its empty fields too."""
    return Filters.model_validate({name: text for name, text in request.query.items() if text})
