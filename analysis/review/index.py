"""Follow a quarantine as the sidecar writes it, and keep the reviewer's marks.

A row's mark is the folder that its file lies in. So a mark is set by one rename, which cannot be
half done, and a marked row is out of reach of the sidecar's expiry.
"""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import pydantic

from ...detector.batch import Batch
from ...detector.bundle.contents import Bundle
from ...detector.errors import InputError, UnreadableError
from ...detector.quarantined import MARK_FOLDERS, is_sampled, time_of
from ...toolkit.data.readers.quarantine import find_model_folder, read_row
from ...toolkit.progress import Progress, silent
from .displays import display_of
from .displays.base import Display
from .duplicates import Originals
from .entries import UNMARKED, Entry, LogLine
from .groups import GROUPINGS, Group, groupings_of

MAX_ROWS = 100_000
"""The newest rows that are shown. Each takes up to 8 KiB of memory."""

Mark = Literal["", "attack", "harmless"]


class MarkChange(NamedTuple):
    """A row's new mark. It is set only if the row still has the mark that the reviewer saw."""

    number: int
    before: Mark
    after: Mark


class Snapshot(NamedTuple):
    """The quarantine at one moment."""

    entries: list[Entry]
    """Oldest first."""
    groupings: dict[str, list[Group]]
    unreadable: dict[str, str]
    too_old: int
    """How many rows lie beyond `MAX_ROWS`."""


class QuarantineIndex:
    """The flagged rows of one model. Threads may share it."""

    def __init__(self, root: Path, model: str, bundle: Bundle) -> None:
        """`model` chooses among the models' folders in `root`, if there are several."""
        self._root, self._model, self._bundle = root, model, bundle
        self.folder = root
        self.display: Display | None = None
        """It is known once a row has been read."""
        self._lock, self._numbers, self._originals = threading.RLock(), count(), Originals()
        self._by_name: dict[str, Entry] = {}
        self._by_number: dict[int, Entry] = {}
        self._unreadable: dict[str, str] = {}
        self._groupings: dict[str, list[Group]] = {name: [] for name in GROUPINGS}

    def refresh(self, progress: Progress = silent) -> Snapshot:
        """Read the rows that have come, and forget those that have gone."""
        with self._lock:
            if not self._by_name:  # The sidecar may not have written its first row yet.
                self.folder = find_model_folder(self._root, self._model)
            marks, known = self._list(), set(self._by_name)
            names = sorted(marks)[-MAX_ROWS:]
            self._unreadable = {k: why for k, why in self._unreadable.items() if k in marks}
            new = [name for name in names if name not in known and name not in self._unreadable]
            for done, name in enumerate(new, 1):
                self._add(name, marks[name])
                progress("Reading the quarantine", done, len(new))
            self._by_name = {name: self._by_name[name] for name in names if name in self._by_name}
            entries = list(self._by_name.values())
            self._by_number = {each.number: each for each in entries}
            for each in entries:
                each.mark = marks[each.name]
            if self.display and known != self._by_name.keys():
                self._groupings = groupings_of(entries, self.display.pattern_cells)
            return Snapshot(
                entries, self._groupings, dict(self._unreadable), len(marks) - len(names)
            )

    def entry(self, number: int) -> Entry | None:
        return self._by_number.get(number)

    def read(self, entry: Entry) -> Batch:
        """Raises `UnreadableError` if the row has expired."""
        with self._lock:
            return read_row(self.path(entry), self._bundle.probe.model_spec.inputs)[0]

    def path(self, entry: Entry) -> Path:
        return self._folder_of(entry.mark) / entry.name

    def change_marks(self, changes: Iterable[MarkChange]) -> tuple[list[MarkChange], str]:
        """The changes that were made, and why the rest were not tried, if the disk refused one."""
        made: list[MarkChange] = []
        with self._lock:
            for change in changes:
                if not (entry := self.entry(change.number)) or change.before == change.after:
                    continue
                source, target = self._folder_of(change.before), self._folder_of(change.after)
                try:
                    self._make_folder(target)
                    (source / entry.name).rename(target / entry.name)
                except FileNotFoundError:  # It has expired, or was marked elsewhere.
                    continue
                except OSError as error:
                    return made, f"cannot move rows to {target}: {error.strerror}"
                entry.mark = change.after
                made.append(change)
        return made, ""

    def _folder_of(self, mark: str) -> Path:
        return self.folder / MARK_FOLDERS.get(mark, "")

    def _make_folder(self, folder: Path) -> None:
        """It belongs to the quarantine's owner, who must not be locked out if root made it."""
        if not folder.is_dir():
            folder.mkdir(0o700)
            if os.geteuid() == 0:
                os.chown(folder, self.folder.stat().st_uid, self.folder.stat().st_gid)

    def _list(self) -> dict[str, str]:
        """Each row's mark, by its name. A copy in a marked folder outranks an unmarked one."""
        marks: dict[str, str] = {}
        for mark in (UNMARKED, *MARK_FOLDERS):
            folder = self._folder_of(mark)
            try:
                with suppress(FileNotFoundError):
                    names = os.listdir(folder)  # noqa: PTH208  Paths take ten times as long.
                    marks |= dict.fromkeys(filter(self._is_flagged_row, names), mark)
            except OSError as error:
                raise InputError(f"cannot read {folder}: {error.strerror}") from error
        return marks

    def _is_flagged_row(self, name: str) -> bool:
        return name in self._by_name or (time_of(name) is not None and not is_sampled(name))

    def _add(self, name: str, mark: str) -> None:
        spec, path, time = (
            self._bundle.probe.model_spec,
            self._folder_of(mark) / name,
            time_of(name),
        )
        assert time
        try:
            row, record = read_row(path, spec.inputs)
            log = LogLine.model_validate(record)
            if max(log.prediction, log.second_opinion or 0) >= spec.classes:
                raise UnreadableError("its model has more classes than the bundle's")
        except (UnreadableError, pydantic.ValidationError) as error:
            if path.exists():
                is_plain = isinstance(error, UnreadableError)
                self._unreadable[name] = str(error) if is_plain else "its record is damaged"
            return
        self.display = self.display or display_of(self._bundle, row.x)
        number, x = next(self._numbers), row.x[0]
        original = self._originals.original_of(number, self.display.signature(x))
        pattern = self.display.pattern(x, log.prediction)
        self._by_name[name] = Entry(number, name, time, log, pattern, original, mark)
