"""Where a scan writes. None of it may touch what the scan reads."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import filelock

from ....detector.errors import InputError
from ....detector.outputs import OutputKind, paths_among, require_folder, require_target, within
from .clean_list import CLEAN_LIST

SAMPLES, REPORT, PAGE = "samples.csv", "report.json", "index.html"
_RESULTS = {
    SAMPLES: OutputKind.starting("the samples of a scan", b"id,label,score,suspect[,\n]"),
    REPORT: OutputKind.starting(
        "the report of a scan", rb'\{\s*"format": \d+,\s*"nccr_version": "[^"]*",\s*"verdict"'
    ),
    PAGE: OutputKind.page("the page of a scan", "[A-Za-z ]+: nccr scan of "),
}
_WORK, _LOCK = "features", "lock"


@dataclass(frozen=True)
class Places:
    folder: Path | None = None
    clean: Path | None = None
    """The manifest without the suspects."""

    def require_apart_from(self, *inputs: object) -> None:
        results = [self.folder / name for name in (*_RESULTS, _WORK)] if self.folder else []
        for target in filter(None, (*results, self.clean)):
            for source in paths_among(*inputs):
                if within(target, source) or within(source, target):
                    raise InputError(
                        f"writing {target} would change {source}, which the scan reads; give "
                        f"{'--write-clean' if target is self.clean else '-o'} a place outside it"
                    )
        if self.folder:
            require_folder(self.folder, _RESULTS)
        if self.clean:
            if self.clean.suffix.lower() != ".csv":
                raise InputError(f"--write-clean takes the name of a .csv file, not {self.clean}")
            if any(within(self.clean, result) for result in results):
                raise InputError(f"--write-clean {self.clean} would overwrite the scan's results")
            folder_to_come = self.folder and not self.folder.exists() and self.folder.resolve()
            if self.clean.resolve().parent != folder_to_come:
                require_target(self.clean, CLEAN_LIST)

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
