"""What `nccr scan` writes, and where. None of it may touch what the scan reads."""

from dataclasses import dataclass
from pathlib import Path

from ....detector.errors import InputError
from ....detector.outputs import OutputKind, require_target, within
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
            if path.suffix.lower() != ".csv":
                raise InputError(f"--write-clean takes the name of a .csv file, not {path}")
            if self.folder and any(within(path, result) for result in SCAN.paths_in(self.folder)):
                raise InputError(f"--write-clean {path} would overwrite the scan's results")
            # The list may go into the output folder, which may not have been made yet.
            folder_to_come = self.folder and not self.folder.exists() and self.folder.resolve()
            if path.resolve().parent != folder_to_come:
                require_target(path, CLEAN_LIST)
        return OutputFolder(self.folder, SCAN, inputs)
