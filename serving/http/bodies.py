"""Read request bodies within the limits on size, time and memory."""

import asyncio
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from ...detector.errors import InputError
from ..errors import OverloadedError, Status, StatusError, TooLargeError, UnsupportedError
from ..limits import MAX_UPLOAD_SECONDS
from ..options import ServeOptions

_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


class BodyReader:
    """Bytes count as they arrive, so a client that only claims a large body shuts nobody out."""

    def __init__(self, options: ServeOptions) -> None:
        self._limit, self._room = options.message_bytes, options.held_bytes
        self._inflating = asyncio.Semaphore(2)

    async def read(self, request: web.BaseRequest) -> bytes:
        """The body as it was sent."""
        if (request.content_length or 0) > self._limit:
            raise TooLargeError("the body", self._limit)
        if request.content.is_eof():
            return self._checked(request.content.read_nowait())
        is_asking = request.headers.get("Expect", "").lower() == "100-continue"
        if is_asking and request.version == HttpVersion11:
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # aiohttp would take the response to have begun.
        chunks, size = [], 0
        try:
            async with asyncio.timeout(MAX_UPLOAD_SECONDS):
                async for chunk in request.content.iter_any():
                    self._take(len(chunk))
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > self._limit:
                        raise TooLargeError("the body", self._limit)
            return b"".join(chunks)
        except TimeoutError:
            message = f"nccr: the body did not arrive within {MAX_UPLOAD_SECONDS} s"
            raise StatusError(Status.DEADLINE_EXCEEDED, message) from None
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError) as error:
            raise InputError("the body is cut short or damaged") from error
        finally:
            chunks.clear()  # An error's traceback would keep them.
            self._room += size

    async def inflated(self, body: bytes, encoding: str) -> bytes:
        """Undo a Content-Encoding."""
        if encoding in ("", "identity"):
            return body
        if encoding not in _WINDOW_BITS:
            raise UnsupportedError(f"the Content-Encoding must be gzip or deflate, not {encoding}")
        inflater = zlib.decompressobj(_WINDOW_BITS[encoding])
        try:
            with self._holding(len(body)):
                async with self._inflating:
                    plain = await asyncio.to_thread(inflater.decompress, body, self._limit + 1)
        except zlib.error as error:
            raise InputError(f"the body is not valid {encoding}") from error
        if not (self._checked(plain) and inflater.eof) or inflater.unused_data:
            raise InputError(f"the body is not one whole {encoding} stream")
        return plain

    def _checked(self, body: bytes) -> bytes:
        if len(body) > self._limit:
            raise TooLargeError("the body", self._limit)
        return body

    def _take(self, size: int) -> None:
        if size > self._room:
            raise OverloadedError("nccr: too many requests are being read; retry later")
        self._room -= size

    @contextmanager
    def _holding(self, size: int) -> Iterator[None]:
        self._take(size)
        try:
            yield
        finally:
            self._room += size
