"""The folder that an evaluation is written to."""

import json
from pathlib import Path

from ...detector.errors import InputError
from ...detector.files import FileGroup
from ...detector.outputs import OutputKind

PAGE, REPORT = "index.html", "report.json"
RESULTS = {
    PAGE: OutputKind.page("the page of an evaluation", "nccr evaluation of "),
    REPORT: OutputKind.starting(
        "the report of an evaluation",
        rb'\{\s*"format_version": \d+,\s*"nccr_version": "[^"]*",\s*"seed"',
    ),
}


def write_results(folder: Path, page: bytes, report: object) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    with FileGroup() as files:
        files.write(folder / PAGE, page)
        files.write(folder / REPORT, json.dumps(report, indent=2).encode() + b"\n")
