"""`nccr scan`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from ..detector.runtime.options import RuntimeOptions
from ..toolkit.lists import first_few
from ..training.scan.options import ScanOptions
from .common.console import (
    print_facts,
    print_json,
    print_table,
    printable,
    progress_bars,
    say,
    warn,
)
from .common.options import JsonOption, data_argument
from .common.report import print_warnings
from .common.status import end_with

_CLASSES_TO_SHOW, _CLASSES_TO_LIST = 12, 100


def scan(
    data: Annotated[Path, data_argument("Labelled rows")],
    folder: Annotated[
        Path,
        typer.Option(
            "-o",
            metavar="DIR",
            help="For index.html, report.json and the lists of rows. A scan resumes from here.",
        ),
    ],
    *,
    write_clean: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the data without the suspects: a .csv list, or for shards a new folder.",
        ),
    ] = None,
    options: ScanOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Look for poison in a training set.

    The exit status is 0 for no evidence, 1 for poisoned, and 4 for inconclusive.
    """
    from ..toolkit.reports.folder import PAGE
    from ..training.scan.output.folder import OutputPaths
    from ..training.scan.scan import scan_set

    try:
        # Ray prints the news of a dead worker to stdout, which would spoil --json.
        with redirect_stdout(sys.stderr), progress_bars() as progress:
            report = scan_set(
                data, options, OutputPaths(folder, write_clean), runtime, progress
            ).report
    except KeyboardInterrupt:
        warn("Interrupted. The same command resumes the scan.")
        raise
    if json:
        print_json(report)
    else:
        say(f"\n{report['verdict'].capitalize()}. {report['reason']}\n")
        _print_what_was_read(report)
        _print_classes(report)
        if count := report["mislabelled"]:
            say(f"Rows that are not suspects but may have the wrong label: {count:,}.")
        say(f"Wrote {folder / PAGE}, and samples.csv, mislabelled.csv and report.json beside it.")
        if write_clean:
            left_out = f"{report['suspects']:,} suspects and any unreadable files"
            say(f"Wrote {write_clean}, which leaves out {left_out}. {report['clean_copy']}")
    print_warnings(report)
    end_with(report["verdict"])


def _print_what_was_read(report: Mapping[str, Any]) -> None:
    classes = [f"{entry['label']} ({entry['rows']:,})" for entry in report["classes"]]
    print_facts(
        [
            ("Read", f"{report['rows']:,} rows in {len(classes):,} classes"),
            ("Classes", first_few(classes, _CLASSES_TO_LIST)),
            ("Read as", report["read_as"]),
            *[("Encoder", f"{report['encoder']}, at sizes of its own")] * bool(report["encoder"]),
            *(("Note", note) for note in report["notes"]),
        ]
    )
    say()


def _print_classes(report: Mapping[str, Any]) -> None:
    found = [entry for entry in report["classes"] if entry["suspects"]]
    if not found:
        return
    found.sort(key=lambda entry: -entry["suspects"])
    rows = (
        [
            printable(entry["label"]),
            f"{entry['rows']:,}",
            f"{entry['suspects']:,}",
            *("-" if entry[key] is None else f"{entry[key]:.2f}" for key in ("silhouette", "null")),
            entry["evidence"]["test"] if entry["evidence"] else "-",
        ]
        for entry in found[:_CLASSES_TO_SHOW]
    )
    print_table(["Class", "Rows", "Suspects", "Silhouette", "Null", "Confirmed by"], rows)
    more = len(found) - _CLASSES_TO_SHOW
    say(f"And {more:,} more classes.\n" if more > 0 else "")
