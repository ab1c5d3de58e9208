"""The bound on open requests, which all models and fronts share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import OverloadedError, Status, StatusError
from ..limits import MAX_OPEN_REQUESTS
from ..records import Caller

_QUIET_SECONDS, _QUIET_ATTEMPTS = 0.1, 10


class Admission:
    """Counts the open requests and their bytes. Use it from one event loop.

    The bound is not left to a front's server, which would also refuse health checks and so get a
    busy sidecar restarted.
    """

    def __init__(self, max_bytes: int) -> None:
        self.stopping = asyncio.Event()
        self._max_bytes, self._drained = max_bytes, asyncio.Event()
        self._requests = self._bytes = self._turned_away = 0
        self._newest_unread: Caller | None = None

    def expect(self, caller: Caller) -> None:
        """Note that a front has begun to read an inference request."""
        self._newest_unread = caller

    def is_more_coming(self) -> bool:
        """Only the newest call counts, so that a stalled upload keeps nobody waiting."""
        return self._newest_unread is not None

    def enter(self, size: int, caller: Caller | None = None) -> None:
        if caller is self._newest_unread:
            self._newest_unread = None
        if self.stopping.is_set():
            self._turned_away += 1
            raise StatusError(Status.UNAVAILABLE, "nccr: the sidecar is stopping; retry")
        if self._requests >= MAX_OPEN_REQUESTS:
            raise _no_room()
        self.grow(size)
        self._requests += 1

    def grow(self, size: int) -> None:
        """An open request has come to hold more bytes, which `leave` must give back too."""
        if self._bytes + size > self._max_bytes:
            raise _no_room()
        self._bytes += size

    def leave(self, size: int) -> None:
        self._requests -= 1
        self._bytes -= size
        if not self._requests and self.stopping.is_set():
            self._drained.set()

    @contextmanager
    def holding(self, size: int) -> Iterator[None]:
        self.enter(size)
        try:
            yield
        finally:
            self.leave(size)

    async def drain(self) -> None:
        """Admit no more requests, wait for the open ones, and then wait for a quiet moment.

        The last answers set off new calls. A server cancels the calls that it holds when it stops,
        and clients do not retry a cancellation as they do a refusal.
        """
        self.stopping.set()
        if self._requests:
            await self._drained.wait()
        for _ in range(_QUIET_ATTEMPTS):
            before = self._turned_away
            await asyncio.sleep(_QUIET_SECONDS)
            if self._turned_away == before:
                return


def _no_room() -> OverloadedError:
    return OverloadedError("nccr: too many requests are open; retry later, or add replicas")
