"""Calls between the supervisor and one of its workers, in both directions.

The messages are pickled. Only those two processes hold the socket.
"""

import asyncio
import inspect
import pickle
import socket
import struct
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

_LENGTH = struct.Struct("<Q")

Handlers = Mapping[str, Callable[..., Any]]


class Channel(asyncio.Protocol):
    """One end of a socket pair. It answers the other end's calls with `handlers`."""

    def __init__(self, handlers: Handlers) -> None:
        self.closed = asyncio.Event()
        self._handlers, self._numbers, self._received = handlers, count(), bytearray()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._answering: set[asyncio.Future[Any]] = set()

    @classmethod
    async def over(cls, end: socket.socket, handlers: Handlers) -> "Channel":
        loop = asyncio.get_running_loop()
        return (await loop.create_unix_connection(lambda: cls(handlers), sock=end))[1]

    @property
    def open_calls(self) -> int:
        return len(self._waiting)

    def call(self, name: str, *arguments: object) -> asyncio.Future[Any]:
        """Gives the handler's result or error, or `ConnectionError` if the other end is gone."""
        answer = asyncio.get_running_loop().create_future()
        if self.closed.is_set():
            answer.set_exception(ConnectionError("the other process has ended"))
        else:
            self._waiting[number := next(self._numbers)] = answer
            self._send(number, name, arguments)
        return answer

    def close(self) -> None:
        self._transport.close()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()
        for number in list(self._waiting):
            self._settle(number, ConnectionError("the other process has ended"))

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
            if len(received) < end:
                return
            number, name, content = pickle.loads(received[_LENGTH.size : end])
            del received[:end]
            if name is None:
                self._settle(number, content)
            else:
                self._answer(number, name, content)

    def _answer(self, number: int, name: str, arguments: tuple[object, ...]) -> None:
        def send_outcome(task: asyncio.Future[Any]) -> None:
            self._answering.remove(task)
            if not task.cancelled():
                self._send(number, None, task.exception() or task.result())

        try:
            result = self._handlers[name](*arguments)
        except Exception as error:
            result = error
        if inspect.isawaitable(result):
            self._answering.add(task := asyncio.ensure_future(result))
            task.add_done_callback(send_outcome)
        else:
            self._send(number, None, result)

    def _settle(self, number: int, outcome: object) -> None:
        answer = self._waiting.pop(number)
        if answer.done():
            return
        if isinstance(outcome, Exception):
            answer.set_exception(outcome)
            answer.exception()  # Some calls are never awaited, and asyncio would log their errors.
        else:
            answer.set_result(outcome)

    def _send(self, *message: object) -> None:
        if not self._transport.is_closing():
            content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._transport.write(_LENGTH.pack(len(content)) + content)
