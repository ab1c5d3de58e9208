"""The HTTP model server behind the sidecar."""

import asyncio
import io
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import quote

import aiohttp
from yarl import URL

from ..addresses import UpstreamAddress
from ..credentials import read_authority
from ..errors import Status, StatusError
from ..options import ServeOptions
from ..readiness import READY_SECONDS

_HOP_HEADERS = {
    *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
    *("transfer-encoding", "upgrade", "expect", "host", "content-length"),
}
"""They describe one connection, and aiohttp writes its own for the next."""
_WILL_NOT_SAY = (401, 403, 429, 501)
_IDLE_SECONDS = 2
"""Uvicorn closes a connection after five idle seconds, and loses a request sent just then."""
_PIECE_BYTES = 2**20

HeaderList = list[tuple[str, str]]


def passed_on(headers: Iterable[tuple[str, str]], *without: str) -> HeaderList:
    """The headers that go on to the next hop. `without` are more names, in lower case."""
    return [
        (name, value)
        for name, value in headers
        if name.lower() not in _HOP_HEADERS and name.lower() not in without
    ]


class HttpUpstream:
    """A pool of connections to the model server. It adds no header, and follows no redirect."""

    def __init__(self, address: UpstreamAddress, options: ServeOptions) -> None:
        self.address, self.inference_seconds = address, options.upstream_timeout
        # A client's token for the sidecar must not reach the upstream.
        self._withheld = ("authorization",) if options.token_file else ()
        authority = read_authority(options.upstream_ca).decode() if options.upstream_ca else None
        trusted = address.scheme != "https" or ssl.create_default_context(cadata=authority)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trusted, limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
        )
        # Triton waits for its connections to close before it stops, and is ready on them meanwhile.
        self._checks = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trusted, force_close=True)
        )

    async def ask(
        self, method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes
    ) -> aiohttp.ClientResponse:
        """`target` is the path and the query, as the client wrote them. The body is left unread."""
        with reporting_failures():
            return await self._session.request(
                method,
                URL(f"{self.address}{target}", encoded=True),
                headers=passed_on(headers, *self._withheld),
                # A stream is written in pieces, and so does not hold up the event loop.
                data=io.BytesIO(body) if len(body) > _PIECE_BYTES else body or None,
                allow_redirects=False,
            )

    async def why_unready(self) -> str | None:
        try:
            code = await self._check("/v2/health/ready")
        except StatusError as error:
            return str(error).removeprefix("nccr: ")
        return None if code == 200 or code in _WILL_NOT_SAY else f"it answers with status {code}"

    async def serves(self, model: str) -> bool:
        try:
            code = await self._check(f"/v2/models/{quote(model, safe='')}/ready")
        except StatusError:
            return False
        return code == 200 or code in _WILL_NOT_SAY

    async def close(self) -> None:
        await self._session.close()
        await self._checks.close()

    async def _check(self, path: str) -> int:
        with reporting_failures():
            url = URL(f"{self.address}{path}", encoded=True)
            async with (
                asyncio.timeout(READY_SECONDS),
                self._checks.get(url, allow_redirects=False) as answer,
            ):
                return answer.status


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        message = "nccr: the upstream did not answer in time"
        raise StatusError(Status.DEADLINE_EXCEEDED, message) from None
    except aiohttp.ClientError as error:
        message = f"nccr: the upstream cannot be reached ({error})"
        raise StatusError(Status.UNAVAILABLE, message) from None
