"""Carry a stream between the client and the upstream, message for message."""

import asyncio
from contextlib import suppress
from typing import Any

import grpc

from ..records import Caller
from .upstream import GrpcUpstream, upstream_error

Context = grpc.aio.ServicerContext[bytes, bytes]


class ClientStream:
    """The way back to a streaming client. gRPC takes one write at a time."""

    def __init__(self, context: Context) -> None:
        self._context, self._lock, self._has_begun = context, asyncio.Lock(), False

    async def begin(self, headers: Any) -> None:
        """Send the upstream's initial metadata, unless an answer has gone before it."""
        async with self._lock:
            if headers and not self._has_begun:
                self._has_begun = True
                await self._context.send_initial_metadata(tuple(headers))

    async def write(self, payload: bytes) -> None:
        async with self._lock:
            self._has_begun = True
            await self._context.write(payload)


class UpstreamStream:
    """A call to the upstream that begins when first needed. Its answers go to the client."""

    def __init__(
        self, upstream: GrpcUpstream, method: str, caller: Caller, client: ClientStream
    ) -> None:
        self.ended = asyncio.Event()
        self._upstream, self._method, self._caller, self._client = upstream, method, caller, client
        self._call: Any = None
        self._pump: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    def open(self) -> None:
        if not self._pump:
            self._call = self._upstream.stream(self._method, self._caller)
            self._pump = asyncio.create_task(self._pass_back())
            self._pump.add_done_callback(lambda _: self.ended.set())

    async def write(self, payload: bytes) -> None:
        """If the call has ended, `finish` gives the reason."""
        self.open()
        async with self._lock:
            with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
                await self._call.write(payload)

    async def finish(self) -> None:
        """Wait for the upstream's last message. Raises `UpstreamError` unless it ends with OK."""
        if self._pump:
            with suppress(grpc.aio.AioRpcError):
                await self._call.done_writing()
            await self._pump

    def cancel(self) -> None:
        if self._pump:
            self._call.cancel()
            self._pump.cancel()
            if self._pump.done() and not self._pump.cancelled():
                self._pump.exception()  # asyncio would log an error that nobody has looked at.

    async def _pass_back(self) -> None:
        try:
            await self._client.begin(await self._call.initial_metadata())
            async for payload in self._call:
                await self._client.write(payload)
        except grpc.aio.AioRpcError as error:
            raise upstream_error(error, self._caller) from None
        self._caller.trailers = tuple(await self._call.trailing_metadata())
