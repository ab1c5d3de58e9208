"""The folder that a study writes to. It may hold no input, and no other kind of result."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import filelock

from ....detector.errors import InputError
from ....detector.outputs import OutputKind, paths_among, require_folder, within
from .cache import Cache

REPORT, PAGE = "report.json", "index.html"

_RESULTS = {
    REPORT: OutputKind.starting("the report of a study", rb'\{\s*"format": \d+,\s*"nccr":'),
    PAGE: OutputKind.page("the page of a study", "nccr study "),
}
_CACHE, _LOCK, _KIND = "cache", "lock", "study"


@contextmanager
def open_cache(folder: Path | None, study: str, inputs: Sequence[object]) -> Iterator[Cache]:
    """The cache describes the data, so only its owner may read it."""
    if folder is None:
        with TemporaryDirectory(prefix="nccr-") as name:
            yield Cache(Path(name))
        return
    _require_apart(folder, inputs)
    work, new = folder / _CACHE, not folder.exists()
    try:
        _require_ours(folder, study)
        require_folder(folder, _RESULTS)
        folder.mkdir(exist_ok=True)
        work.mkdir(0o700, exist_ok=True)
        held = filelock.FileLock(work / _LOCK).acquire(blocking=False)
        (work / _KIND).write_text(study)
    except filelock.Timeout as error:
        raise InputError(f"another study is writing to {folder}") from error
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from error
    try:
        with held:
            for partial in work.glob(".nccr-*.partial"):  # Left by a study that was killed.
                partial.unlink()
            yield Cache(work)
    finally:
        with suppress(OSError):  # Input that was refused leaves nothing behind.
            if {path.name for path in work.iterdir()} <= {_LOCK, _KIND}:
                for name in (_LOCK, _KIND):
                    (work / name).unlink(missing_ok=True)
                work.rmdir()
                if new:
                    folder.rmdir()


def earlier_files(folder: Path) -> set[str]:
    """The results that the last run wrote, by its report."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        listed = set(json.loads((folder / REPORT).read_bytes())["files"])
        return listed & {path.name for path in folder.iterdir() if path.is_file()}
    return set()


def _require_apart(folder: Path, inputs: Sequence[object]) -> None:
    for source in paths_among(*inputs):
        if within(folder, source) or within(source, folder):
            raise InputError(
                f"writing to {folder} could change {source}, which the study reads; "
                "give -o a folder of its own"
            )


def _require_ours(folder: Path, study: str) -> None:
    if not folder.is_dir() or not any(folder.iterdir()):
        return
    kind = None
    with suppress(OSError, ValueError):
        kind = (folder / _CACHE / _KIND).read_text()
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        kind = json.loads((folder / REPORT).read_bytes())["study"]
    if kind != study:
        raise InputError(
            f"{folder} holds files that are not from nccr study {study}, and they could be "
            "overwritten; give -o a new or empty folder"
        )
