"""Where a scan writes. None of it may touch what the scan reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import filelock

from ...detector.errors import InputError
from ...detector.files import require_folder, require_writable

SAMPLES, REPORT, PAGE = RESULTS = ("samples.csv", "report.json", "index.html")
_WORK, _LOCK = "features", "lock"


@dataclass(frozen=True)
class Places:
    folder: Path | None = None
    clean: Path | None = None
    """The manifest without the suspects."""

    def require_apart_from(self, *inputs: object) -> None:
        """Inputs that are not paths are in memory, and safe."""
        results = [self.folder / name for name in (*RESULTS, _WORK)] if self.folder else []
        if self.folder:
            require_folder(self.folder, RESULTS)
        if self.clean:
            if self.clean.suffix.lower() != ".csv":
                raise InputError(f"--write-clean takes the name of a .csv file, not {self.clean}")
            if any(within(self.clean, result) for result in results):
                raise InputError(f"--write-clean {self.clean} would overwrite the scan's results")
            if not (self.folder and self.clean.resolve().parent == self.folder.resolve()):
                require_writable(self.clean)
        sources = [Path(given) for given in inputs if isinstance(given, str | os.PathLike)]
        for target in filter(None, (*results, self.clean)):
            for source in sources:
                if within(target, source) or within(source, target):
                    raise InputError(
                        f"writing {target} would change {source}, which the scan reads; give "
                        f"{'--write-clean' if target is self.clean else '-o'} a place outside it"
                    )

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """The folder for features. They describe the data, so only their owner may read them."""
        if self.folder is None:
            with TemporaryDirectory(prefix="nccr-") as name:
                yield Path(name)
            return
        work, new = self.folder / _WORK, not self.folder.exists()
        try:
            self.folder.mkdir(exist_ok=True)
            work.mkdir(0o700, exist_ok=True)
            held = filelock.FileLock(work / _LOCK).acquire(blocking=False)
        except filelock.Timeout as error:
            raise InputError(f"another scan is writing to {self.folder}") from error
        except OSError as error:
            raise InputError(f"cannot make the folder {work}: {error.strerror}") from error
        try:
            with held:
                for partial in work.glob(".nccr-*.partial"):  # Left by a scan that was killed.
                    partial.unlink()
                yield work
        finally:
            with suppress(OSError):  # Input that was refused leaves nothing behind.
                if {path.name for path in work.iterdir()} <= {_LOCK}:
                    (work / _LOCK).unlink(missing_ok=True)
                    work.rmdir()
                    if new:
                        self.folder.rmdir()


def within(inner: Path, outer: Path) -> bool:
    """By identity too, since a file may have several names."""
    inner, outer = Path(os.path.realpath(inner)), Path(os.path.realpath(outer))
    with suppress(OSError):
        if inner.samefile(outer):
            return True
    return inner.is_relative_to(outer)
