"""A study's output folder.

The names of a study's files depend on its options and are not known before the work. So a study
needs a folder of its own, and its report lists the files that a later run may replace.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ....detector.errors import InputError
from ....detector.files import FileGroup, atomic_write
from ....detector.outputs import OutputKind, require_target
from ....toolkit.reports.folder import LOCK, REPORT, OutputFolder, ReportKind, require_apart
from .cache import Cache

STUDY = ReportKind(
    command="study", format=1, title="nccr study ", old_report=rb'\{\s*"format": \d+,\s*"nccr":'
)

_NAME_FILE = "study"
"""This file in the cache names the study, so that an interrupted one finds its folder again."""
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, RecursionError)


@contextmanager
def open_folder(
    path: Path | None, study: str, inputs: Sequence[object]
) -> Iterator[tuple[OutputFolder, Cache]]:
    if path:
        require_apart([path], inputs, STUDY.command)
        _require_same_study(path, study)
    with OutputFolder(path, STUDY) as folder:
        work = folder.work_folder()
        with atomic_write(work / _NAME_FILE) as file:
            file.write(study.encode())
        try:
            yield folder, Cache(work)
        finally:
            with suppress(OSError):
                if [*work.iterdir()] == [work / _NAME_FILE]:
                    (work / _NAME_FILE).unlink()


def replace_results(
    folder: OutputFolder, report: Mapping[str, Any], page: bytes, others: Mapping[str, bytes | Path]
) -> None:
    """Write the results, and remove those of the last run that this one does not make."""
    assert folder.path is not None
    earlier = _earlier_files(folder.path)
    listed = OutputKind("a result of this study", lambda path: path.name in earlier)
    with FileGroup() as files:
        for name, content in others.items():
            require_target(folder.path / name, listed)
            with files.open(folder.path / name) as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    with content.open("rb") as cached:
                        shutil.copyfileobj(cached, file)
        folder.write(report, page, files)
    for name in earlier - others.keys():
        (folder.path / name).unlink(missing_ok=True)


def _earlier_files(folder: Path) -> set[str]:
    with suppress(*_UNREADABLE):
        listed = set(json.loads((folder / REPORT).read_bytes())["files"])
        return listed & {path.name for path in folder.iterdir() if path.is_file()}
    return set()


def _require_same_study(folder: Path, study: str) -> None:
    if not folder.is_dir():
        return
    found = None
    with suppress(OSError):
        if all(path.name == LOCK for path in folder.iterdir()):
            return
    with suppress(*_UNREADABLE):
        found = (folder / STUDY.work_folder / _NAME_FILE).read_text()
    with suppress(*_UNREADABLE):
        found = json.loads((folder / REPORT).read_bytes())["study"]
    if found != study:
        raise InputError(
            f"{folder} holds files that are not from nccr study {study}, and they could be "
            "overwritten; give -o a new or empty folder"
        )
