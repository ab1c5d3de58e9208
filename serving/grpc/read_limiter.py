"""Read only a few messages at once.

A message's size is known only when all of it is in memory, which is too late to refuse it. Until
its turn comes, HTTP/2's flow control keeps all but one window of it with the client.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..errors import OverloadedError
from ..limits import MAX_READS, MAX_UNREAD_CALLS, WINDOWS_IN_A_MESSAGE

_T = TypeVar("_T")

_TURN_SECONDS = 1
"""An upload that takes longer than this goes on, but no longer keeps others waiting."""
_MAX_WINDOW_BYTES = 16 * 2**20


def flow_control(message_bytes: int) -> list[tuple[str, int]]:
    """A fixed window. Left to itself, gRPC widens it until any call can send its whole message.

    A client sends one window in each round trip, so a narrow one makes a distant client slow.
    """
    window = min(message_bytes // WINDOWS_IN_A_MESSAGE, _MAX_WINDOW_BYTES)
    return [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", window)]


class ReadLimiter:
    """A queue of calls to read, which a few readers work through from both ends.

    Half take the oldest call, whose message has had the most time to arrive. The others take the
    newest, so that stalled uploads shut nobody out.
    """

    def __init__(self) -> None:
        self._free = list(range(MAX_READS))
        self._waiting: deque[asyncio.Future[int | None]] = deque()

    async def read(self, receive: Callable[[], Awaitable[_T]]) -> _T:
        reader: int | None = self._free.pop() if self._free else await self._wait_for_reader()

        def give_way() -> None:
            nonlocal reader
            if reader is not None:
                self._pass_on(reader)
                reader = None

        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, give_way)
        try:
            return await receive()
        finally:
            timer.cancel()
            give_way()

    async def _wait_for_reader(self) -> int:
        if len(self._waiting) >= MAX_UNREAD_CALLS and not (old := self._waiting.popleft()).done():
            old.set_result(None)
        turn: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            reader = await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and (granted := turn.result()) is not None:
                self._pass_on(granted)
            raise
        if reader is None:
            raise OverloadedError("nccr: too many requests wait to be read; retry later")
        return reader

    def _pass_on(self, reader: int) -> None:
        while self._waiting:
            if not (turn := self._waiting.pop() if reader % 2 else self._waiting.popleft()).done():
                turn.set_result(reader)
                return
        self._free.append(reader)
