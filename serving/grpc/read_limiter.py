"""Read only a few messages at once.

A message's size is known only when all of it is in memory, which is too late to refuse it. Until
its turn comes, HTTP/2's flow control keeps the bulk of it with the client.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..errors import OverloadedError
from ..limits import MAX_READS, MAX_UNREAD_CALLS

_T = TypeVar("_T")

CHANNEL_OPTIONS = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 2**16)]
"""Left to itself, gRPC lets each call send megabytes that nobody has asked for."""

_TURN_SECONDS = 1
"""An upload that takes longer than this goes on, but no longer keeps others waiting."""


class ReadLimiter:
    """A queue of calls to read. The newest goes first, so stalled uploads shut nobody out."""

    def __init__(self) -> None:
        self._free = MAX_READS
        self._waiting: deque[asyncio.Future[bool]] = deque()

    async def read(self, receive: Callable[[], Awaitable[_T]]) -> _T:
        if self._free:
            self._free -= 1
        else:
            await self._wait_for_turn()
        holding = True

        def give_way() -> None:
            nonlocal holding
            if holding:
                holding = False
                self._pass_turn()

        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, give_way)
        try:
            return await receive()
        finally:
            timer.cancel()
            give_way()

    async def _wait_for_turn(self) -> None:
        if len(self._waiting) >= MAX_UNREAD_CALLS and not (old := self._waiting.popleft()).done():
            old.set_result(False)
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            granted = await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():
                self._pass_turn()
            raise
        if not granted:
            raise OverloadedError("nccr: too many requests wait to be read; retry later")

    def _pass_turn(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.pop()).done():
                turn.set_result(True)
                return
        self._free += 1
