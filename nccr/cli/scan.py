"""`nccr scan`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..toolkit.lists import first_few
from ._console import print_facts, print_json, print_table, printable, progress_bars, say, warn
from ._conversion import (
    BgrOption,
    CropOption,
    InterpolationOption,
    MeanOption,
    PreprocessorOption,
    SampleRateOption,
    ScaleOption,
    StdOption,
    parse_conversion,
)
from ._options import (
    DATA_FORMS,
    DeviceOption,
    InputOption,
    JsonOption,
    LabelsOption,
    OutputOption,
    SizeOption,
    SplitOption,
    ThreadsOption,
)
from ._report import print_warnings
from ._status import INCONCLUSIVE, POISONED, Finding

_CLASSES_TO_SHOW, _CLASSES_TO_LIST = 12, 100


def scan(
    data: Annotated[Path, typer.Argument(metavar="DATA", help=f"Labelled rows: {DATA_FORMS}.")],
    folder: Annotated[
        Path,
        typer.Option(
            "-o",
            metavar="DIR",
            help="For index.html, samples.csv and report.json. A scan resumes from here.",
        ),
    ],
    model: Annotated[
        Path | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="An ONNX classifier that was trained on DATA. Else a small one is trained.",
        ),
    ] = None,
    trusted: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="Some rows that are surely clean, with the same labels."),
    ] = None,
    write_clean: Annotated[
        Path | None, typer.Option(metavar="CSV", help="List all rows but the suspects here.")
    ] = None,
    method: Annotated[
        Literal["nccr", "paper", "activation-clustering", "spectral-signatures", "strip"],
        typer.Option(
            metavar="NAME",
            help="nccr, or for comparison paper, activation-clustering, spectral-signatures or "
            "strip.",
        ),
    ] = "nccr",
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the model on Ray: local, auto or HOST:PORT."),
    ] = None,
    split: SplitOption = None,
    labels: LabelsOption = None,
    size: SizeOption = "",
    crop: CropOption = "",
    interpolation: InterpolationOption = None,
    preprocessor: PreprocessorOption = None,
    scale: ScaleOption = "",
    mean: MeanOption = "",
    std: StdOption = "",
    bgr: BgrOption = False,
    sample_rate: SampleRateOption = None,
    seed: Annotated[int, typer.Option(help="Draws the noise, the samples and the network.")] = 0,
    input: InputOption = None,
    output: OutputOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Look for poison in a training set.

    The exit status is 0 for no evidence, 1 for poisoned, and 4 for inconclusive.
    """
    if threads:  # torch and NumPy read this as they are imported.
        os.environ["OMP_NUM_THREADS"] = str(threads)
    from ..detector.runtime.session import RuntimeOptions
    from ..toolkit.data.splits import Selection
    from ..toolkit.reports.folder import PAGE
    from ..training.scan.options import ScanOptions
    from ..training.scan.output.folder import OutputPaths
    from ..training.scan.scan import scan_set

    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    settings = ScanOptions(
        model, trusted, method, seed, ray, input, output, preprocessing, Selection(split, labels)
    )
    paths, runtime = OutputPaths(folder, write_clean), RuntimeOptions(device, threads)
    try:
        with progress_bars() as progress:
            report = scan_set(data, settings, paths, runtime, progress).report
    except KeyboardInterrupt:
        warn("Interrupted. The same command resumes the scan.")
        raise
    if json:
        print_json(report)
    else:
        say(f"\n{report['verdict'].capitalize()}. {report['reason']}\n")
        _print_what_was_read(report)
        _print_classes(report)
        say(f"Wrote {folder / PAGE}, and samples.csv and report.json beside it.")
        if write_clean:
            say(f"Wrote {write_clean}, which leaves out {report['suspects']:,} suspects.")
    print_warnings(report)
    if report["verdict"] != "no evidence":
        raise Finding(POISONED if report["verdict"] == "poisoned" else INCONCLUSIVE)


def _print_what_was_read(report: Mapping[str, Any]) -> None:
    classes = [f"{entry['label']} ({entry['rows']:,})" for entry in report["classes"]]
    print_facts(
        [
            ("Read", f"{report['rows']:,} rows in {len(classes):,} classes"),
            ("Classes", first_few(classes, _CLASSES_TO_LIST)),
            ("Read as", report["read_as"]),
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
