"""What `nccr scan` writes, and where. None of it may touch what the scan reads."""

from dataclasses import dataclass
from pathlib import Path

from ....detector.errors import InputError
from ....detector.outputs import OutputKind, require_target, within
from ....toolkit.data.dataset import Dataset
from ....toolkit.reports.folder import OutputFolder, ReportKind, require_apart
from .clean_list import CLEAN_LIST

SAMPLES, MISLABELLED = "samples.csv", "mislabelled.csv"
SCAN = ReportKind(
    command="scan",
    format=1,
    title="[A-Za-z ]+: nccr scan of ",
    other_files={
        SAMPLES: OutputKind.starting("the samples of a scan", b"id,label,score,suspect[,\n]"),
        MISLABELLED: OutputKind.starting(
            "the wrong labels of a scan", b"id,label,looks_like,score[,\n]"
        ),
    },
    work_folder="features",
    old_report=rb'\{\s*"format": \d+,\s*"nccr_version": "[^"]*",\s*"verdict"',
)


@dataclass(frozen=True)
class OutputPaths:
    """The paths that `-o` and `--write-clean` give. Either may be absent."""

    folder: Path | None = None
    clean_list: Path | None = None

    def open(self, *inputs: object) -> OutputFolder:
        """Check the clean list's path. The folder checks its own when it is entered."""
        if path := self.clean_list:
            require_apart([path], inputs, SCAN.command, "--write-clean")
            if self.folder and any(within(path, result) for result in SCAN.paths_in(self.folder)):
                raise InputError(f"--write-clean {path} would overwrite the scan's results")
            # The list may go into the output folder, which may not have been made yet.
            folder_to_come = self.folder and not self.folder.exists() and self.folder.resolve()
            is_empty_folder = not path.suffix and path.is_dir() and not any(path.iterdir())
            if not path.suffix and path.exists() and not is_empty_folder:
                raise InputError(f"--write-clean {path} is there already; name a new folder")
            if path.resolve().parent != folder_to_come and not is_empty_folder:
                require_target(path, CLEAN_LIST)
        return OutputFolder(self.folder, SCAN, inputs)

    def require_form(self, data: Dataset) -> None:
        """Refuse a `--write-clean` whose name suits no form in which this data can be written."""
        path, copy = self.clean_list, data.clean_copy
        if path and path.suffix.lower() != ".csv" and not (copy and copy.takes(path)):
            own = f"{copy.wanted()}, or " if copy and not copy.takes(Path("a.csv")) else ""
            raise InputError(
                f"for this data, --write-clean takes the name of {own}a .csv file, not {path}"
            )
