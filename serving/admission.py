"""Bound the requests that are open at once, and know when the last has been answered."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import OverloadedError, StoppingError
from .limits import MAX_OPEN_REQUESTS

_LULL_SECONDS, _LULLS_TRIED = 0.1, 10


class Admission:
    """gRPC's own limit would also refuse health checks, and get a busy sidecar restarted."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._requests = self._bytes = self._turned_away = 0
        self.closed = asyncio.Event()
        self._drained = asyncio.Event()

    @contextmanager
    def of(self, size: int) -> Iterator[None]:
        if self.closed.is_set():
            self._turned_away += 1
            raise StoppingError("nccr: the sidecar is stopping; retry")
        if self._requests >= MAX_OPEN_REQUESTS or self._bytes + size > self._max_bytes:
            raise OverloadedError("nccr: too many requests are open; retry later, or add replicas")
        self._requests += 1
        self._bytes += size
        try:
            yield
        finally:
            self._requests -= 1
            self._bytes -= size
            if not self._requests and self.closed.is_set():
                self._drained.set()

    async def close(self) -> None:
        """Admit no more, wait for those that were admitted, and then for a lull.

        The last answers set off new calls. gRPC cancels those that it holds when it stops, and
        clients do not retry that as they do a refusal.
        """
        self.closed.set()
        if self._requests:
            await self._drained.wait()
        for _ in range(_LULLS_TRIED):
            before = self._turned_away
            await asyncio.sleep(_LULL_SECONDS)
            if self._turned_away == before:
                return
