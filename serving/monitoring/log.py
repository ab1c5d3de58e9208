"""JSON lines. A thread writes them, since a pipe that nobody reads must not stall a request."""

import asyncio
import json
import os
import queue
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Literal

from ..limits import MAX_PENDING_LINES

_FLUSH_SECONDS = 2
_REPEAT_SECONDS = 60
_STDOUT, _STDERR = 1, 2


def timestamp(when: datetime) -> str:
    return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class LineWriter:
    """A bounded queue of lines for one file. `on_drop` is called for each line that is lost."""

    def __init__(self, descriptor: int, on_drop: Callable[[], None]) -> None:
        self._descriptor, self._on_drop = descriptor, on_drop
        self._pending: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="nccr-log", daemon=True)
        self._thread.start()

    def write(self, record: Mapping[str, object]) -> None:
        if self._pending.qsize() < MAX_PENDING_LINES:
            self._pending.put(json.dumps(record).encode() + b"\n")
        else:
            self._on_drop()

    def close(self) -> None:
        self._pending.put(None)
        self._thread.join(_FLUSH_SECONDS)

    def _drain(self) -> None:
        torn = False
        while line := self._pending.get():
            # A full disk can cut a line short, and the next must not be joined to what is left.
            rest = b"\n" + line if torn else line
            try:
                while rest:
                    rest = rest[os.write(self._descriptor, rest) :]
                    torn = 0 < len(rest) < len(line)
            except OSError:
                self._on_drop()


class Log:
    """The sidecar's two logs: flagged rows go to stdout, and its own events to stderr."""

    def __init__(self, on_drop: Callable[[], None]) -> None:
        self.findings = LineWriter(_STDOUT, on_drop)
        self._events = LineWriter(_STDERR, on_drop)
        self._last: dict[tuple[str, str | None], float] = {}

    def write(
        self,
        level: Literal["info", "warning", "error"],
        event: str,
        message: str,
        *,
        model: str | None = None,
    ) -> None:
        record = {"time": timestamp(datetime.now(UTC)), "level": level, "event": event}
        self._events.write(record | ({"model": model} if model else {}) | {"message": message})

    def warn_throttled(self, event: str, message: str, *, model: str | None = None) -> None:
        """Write at most one line a minute, for a warning that every request could set off."""
        if self._is_due(event, model):
            self.write("warning", event, message, model=model)

    def fault(self, error: BaseException, *, model: str | None = None) -> None:
        if self._is_due(type(error).__name__, model):
            self.write("error", "fault", "".join(traceback.format_exception(error)), model=model)

    def close(self) -> None:
        self.findings.close()
        self._events.close()

    def _is_due(self, event: str, model: str | None) -> bool:
        now = time.monotonic()
        if now - self._last.get((event, model), -_REPEAT_SECONDS) < _REPEAT_SECONDS:
            return False
        self._last[event, model] = now
        return True


@asynccontextmanager
async def in_background(work: Coroutine[None, None, None], log: Log) -> AsyncIterator[None]:
    """Run `work` as a task until the block ends. If it fails before that, log the fault."""

    def report(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            log.fault(error)

    task = asyncio.create_task(work)
    task.add_done_callback(report)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
