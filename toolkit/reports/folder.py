"""The output folder of a command that writes report.json and index.html."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import filelock

from ... import __version__
from ...detector.errors import InputError
from ...detector.files import PARTIAL_FILES, FileGroup
from ...detector.outputs import OutputKind, paths_among, require_folder, within

REPORT, PAGE, LOCK = "report.json", "index.html", ".nccr-lock"


@dataclass(frozen=True, kw_only=True)
class ReportKind:
    """What one command writes to its output folder, and how to recognise an earlier run's files."""

    command: str
    """The subcommand, such as "scan"."""
    format: int
    title: str
    """A regular expression for the start of the page's title."""
    other_files: Mapping[str, OutputKind] = field(default_factory=dict)
    work_folder: str = "cache"
    """The subfolder that an interrupted run resumes from, if the command uses one."""
    old_report: bytes | None = None
    """A regular expression for the start of a report from before reports named their command."""

    def versioned(self, report: Mapping[str, Any]) -> dict[str, Any]:
        """The report behind the keys that every report starts with."""
        keys = {"format": self.format, "nccr_version": __version__, "command": self.command}
        return {**keys, **report}

    def files(self) -> dict[str, OutputKind]:
        start = rf'\{{\s*"format": \d+,\s*"nccr_version": "[^"]*",\s*"command": "{self.command}"'
        report = b"|".join(filter(None, [start.encode(), self.old_report]))
        page = rf"<!doctype html>\n.*<title>{self.title}".encode()
        return {
            **self.other_files,
            PAGE: OutputKind.starting(f"a page from nccr {self.command}", page),
            REPORT: OutputKind.starting(f"a report from nccr {self.command}", report),
        }

    def paths_in(self, folder: Path) -> list[Path]:
        return [folder / name for name in (*self.files(), self.work_folder)]


class OutputFolder:
    """The folder that `-o` names, as a context manager around the command's work.

    Entering it refuses a folder that overlaps the inputs or holds someone else's files under the
    results' names, and then locks it. Leaving it removes the folders that it made if they are
    still empty, so that refused input leaves nothing behind. With no path, nothing is kept.
    """

    def __init__(self, path: Path | None, kind: ReportKind, inputs: Iterable[object] = ()) -> None:
        self.path, self._kind, self._inputs = path, kind, list(inputs)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self.path is None:
            return self
        require_apart(self._kind.paths_in(self.path), self._inputs, self._kind.command)
        require_folder(self.path, self._kind.files())
        with ExitStack() as cleanup, _explaining(self.path):
            if not self.path.exists():
                self.path.mkdir(exist_ok=True)
                cleanup.callback(_remove_if_empty, self.path)
            lock = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
            cleanup.callback(_remove_lock, self.path / LOCK)
            cleanup.enter_context(lock)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def work_folder(self) -> Path:
        """Make the folder for intermediate files. They describe the data, so it is private."""
        if self.path is None:
            return Path(self._cleanup.enter_context(TemporaryDirectory(prefix="nccr-")))
        work = self.path / self._kind.work_folder
        with _explaining(work):
            work.mkdir(0o700, exist_ok=True)
            self._cleanup.callback(_remove_if_empty, work)
            for partial in work.glob(PARTIAL_FILES):  # A run that was killed leaves these.
                partial.unlink()
        return work

    def write(self, report: Mapping[str, Any], page: bytes, files: FileGroup | None = None) -> None:
        """Replace the report and the page together, and with the rest of `files` if given."""
        assert self.path is not None
        text = json.dumps(self._kind.versioned(report), indent=2) + "\n"
        with ExitStack() as stack:
            files = files or stack.enter_context(FileGroup())
            files.write(self.path / PAGE, page)
            files.write(self.path / REPORT, text.encode())


def file_paths(**inputs: object) -> dict[str, str | None]:
    """A report's `files`: each input's path, or None for one that is absent or in memory."""
    return {
        role: os.fspath(path) if isinstance(path, str | os.PathLike) else None
        for role, path in inputs.items()
    }


def file_names(report: Mapping[str, Any]) -> dict[str, str | None]:
    """The last part of each of those paths, for the page."""
    return {role: path and Path(path).absolute().name for role, path in report["files"].items()}


def require_apart(
    targets: Iterable[Path], inputs: Iterable[object], command: str, option: str = "-o"
) -> None:
    """Refuse a target that is an input, lies inside one or holds one."""
    sources = paths_among(*inputs)
    for target in targets:
        for source in sources:
            if within(target, source) or within(source, target):
                raise InputError(
                    f"writing {target} could change {source}, which nccr {command} reads; "
                    f"give {option} a place apart from it"
                )


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except filelock.Timeout as error:
        raise InputError(
            f"another nccr command is writing to {folder}; wait for it, or give -o another folder"
        ) from error
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from error


def _remove_lock(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
