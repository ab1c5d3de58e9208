"""Keep one model's rows on disk, within a size and an age. A thread does the writing."""

import errno
import io
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

from ...detector.errors import InputError
from ...detector.files import atomic_write
from ...detector.quarantined import time_of, write_row
from ...detector.tensors import Array
from ..limits import MAX_PENDING_QUARANTINE_BYTES

_BLOCK = 4096
"""A file takes whole blocks of the disk, however little it holds."""
_SWEEP_SECONDS = 1
_FLUSH_SECONDS = 5

_Row = tuple[str, Mapping[str, Array], Mapping[str, object]]
_Report = Callable[[str | None], None]


class Quarantine:
    """A folder with one file for each row. The oldest files make room for new ones."""

    def __init__(
        self, root: Path, model: str, *, max_bytes: float, max_age: timedelta, subfolder: str = ""
    ) -> None:
        self._home = root / _folder_name(model)
        self._folder = self._home / subfolder
        self._max_bytes, self._max_age = max_bytes, max_age
        self._files: deque[tuple[str, datetime, int]] = deque()
        self._stored_bytes = 0
        self._pending: queue.SimpleQueue[_Row | None] = queue.SimpleQueue()
        self._waiting: dict[str, _Report] = {}
        # Their difference is what waits. Only one thread changes each, so they need no lock.
        self._offered_bytes = self._handled_bytes = 0
        self._count_existing()
        self._thread = threading.Thread(target=self._drain, name="nccr-quarantine", daemon=True)
        self._thread.start()

    def offer(
        self, name: str, inputs: Mapping[str, Array], record: Mapping[str, object], report: _Report
    ) -> None:
        """`report` is called once, from any thread: with None, or with why the row was dropped."""
        self._waiting[name] = report
        if self._offered_bytes - self._handled_bytes >= MAX_PENDING_QUARANTINE_BYTES:
            self._finish(name, "rows come faster than the disk takes them")
            return
        # A view would keep its whole request in memory.
        copies = {key: value.copy() for key, value in inputs.items()}
        self._offered_bytes += _pending_size(copies)
        self._pending.put((name, copies, record))

    def close(self) -> None:
        self._pending.put(None)
        self._thread.join(_FLUSH_SECONDS)
        for name in list(self._waiting):
            self._finish(name, "the sidecar stopped before the disk took them")

    def _finish(self, name: str, problem: str | None) -> None:
        if report := self._waiting.pop(name, None):
            report(problem)

    def _count_existing(self) -> None:
        """The rows of earlier runs count towards the bounds. Other files are never touched."""
        try:
            self._make_folder()
            for path in sorted(self._folder.iterdir()):
                if when := time_of(path.name):
                    self._count_file(path.name, when, path.stat().st_size)
            if not os.access(self._folder, os.W_OK):
                raise OSError(errno.EACCES, "it is read-only")
        except OSError as error:
            # A full disk must not stop a restart.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(
                    f"cannot keep a quarantine in {self._folder}: {error.strerror}"
                ) from error
        self._make_room(0)

    def _drain(self) -> None:
        while True:
            try:
                row = self._pending.get(timeout=_SWEEP_SECONDS)
            except queue.Empty:
                self._make_room(0)
                continue
            if row is None:
                return
            name, inputs, record = row
            try:
                problem = self._store(name, inputs, record)
            except (InputError, MemoryError, OSError) as error:
                problem = str(error) or "memory ran out"
            self._finish(name, problem)
            self._handled_bytes += _pending_size(inputs)

    def _store(
        self, name: str, inputs: Mapping[str, Array], record: Mapping[str, object]
    ) -> str | None:
        content = io.BytesIO()
        write_row(content, inputs, record)
        size = content.getbuffer().nbytes
        if _on_disk(size) > self._max_bytes:
            return "one row is larger than --quarantine-mib"
        self._make_room(_on_disk(size))
        self._make_folder()
        with atomic_write(self._folder / name) as file:
            file.write(content.getbuffer())
        self._count_file(name, datetime.now(UTC), size)
        return None

    def _make_folder(self) -> None:
        for folder in (self._home, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _count_file(self, name: str, when: datetime, size: int) -> None:
        self._files.append((name, when, _on_disk(size)))
        self._stored_bytes += _on_disk(size)

    def _make_room(self, size: int) -> None:
        oldest = datetime.now(UTC) - self._max_age
        while self._files and (
            self._stored_bytes + size > self._max_bytes or self._files[0][1] < oldest
        ):
            name, _, taken = self._files.popleft()
            self._stored_bytes -= taken
            with suppress(OSError):
                (self._folder / name).unlink()


def _folder_name(model: str) -> str:
    """Escape the name, so that one such as "../a" stays inside the root."""
    quoted = quote(model, safe="")
    return "%2E" + quoted[1:] if quoted.startswith(".") else quoted


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK


def _pending_size(inputs: Mapping[str, Array]) -> int:
    return _on_disk(sum(value.nbytes for value in inputs.values()))
