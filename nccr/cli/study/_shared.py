"""The options that the studies share, and how their results are shown."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...detector.errors import InputError
from .._console import print_json, print_table, printable, progress_bars, say, warn
from .._options import DATA_FORMS, parse_numbers

if TYPE_CHECKING:
    from ...analysis.studies.common.result import StudyResult
    from ...analysis.studies.run import StudyRunner
    from ...detector.preprocessing.options import Preprocessing

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX classifier.")]
TestArgument = Annotated[Path, typer.Argument(metavar="DATA", help=f"Test rows: {DATA_FORMS}.")]
TrainOption = Annotated[
    Path, typer.Option(metavar="DATA", help="Rows that the model was trained on.")
]
FolderOption = Annotated[
    Path,
    typer.Option(
        "-o", metavar="DIR", help="For index.html, report.json and CSV. A study resumes from here."
    ),
]
EpsilonOption = Annotated[
    str,
    typer.Option(
        metavar="N",
        help="The attacks' L-infinity radius as a share of the data's range, such as 8/255. "
        "Else it is chosen to suit the model.",
    ),
]
ClassesOption = Annotated[
    str, typer.Option(metavar="NAMES|FILE", help="The labels' names, in the model's order.")
]
SeedOption = Annotated[int, typer.Option(help="Draws the rows, the noise and the attacks.")]

_MODELS_SIDE_BY_SIDE = 7


def parse_epsilon(text: str) -> float | None:
    numbers = parse_numbers("--epsilon", text, "8/255")
    if len(numbers) > 1:
        raise InputError(f"--epsilon takes one number, such as 8/255 or 0.1; got '{text}'")
    return numbers[0] if numbers else None


def parse_names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",") if name.strip()]


def limit_threads(threads: int | None) -> None:
    """torch and NumPy read this as they are imported."""
    if threads:
        os.environ["OMP_NUM_THREADS"] = str(threads)


def run_study(
    study: Callable[["StudyRunner"], "StudyResult"],
    folder: Path,
    device: str,
    threads: int | None,
    json: bool,
    seed: int = 0,
    preprocessing: "Preprocessing | None" = None,
    classes: str = "",
    output: str | None = None,
    *,
    split: str | None = None,
    labels: str | None = None,
) -> None:
    from ...analysis.studies.common.context import ReadOptions
    from ...analysis.studies.run import StudyRunner
    from ...detector.preprocessing.options import Preprocessing
    from ...detector.runtime.session import RuntimeOptions
    from ...toolkit.data.class_names import read_class_names
    from ...toolkit.data.splits import Selection
    from ...toolkit.reports.folder import PAGE

    reading = ReadOptions(
        preprocessing or Preprocessing(),
        read_class_names(classes),
        output,
        Selection(split, labels),
    )
    try:
        with progress_bars() as progress:
            result = study(
                StudyRunner(folder, seed, reading, RuntimeOptions(device, threads), progress)
            )
    except KeyboardInterrupt:
        warn("Interrupted. The same command resumes the study.")
        raise
    if json:
        print_json(result.report())
    else:
        say(f"\n{result.summary}\n")
        _print_grid(result.overview[0], result.overview[1:])
        model = "hardened.onnx, " * ("hardened.onnx" in result.files)
        say(f"\nWrote {folder / PAGE}, with {model}report.json and CSV beside it.")
    for warning in result.warnings:
        warn(warning)


def _print_grid(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for start in range(1, len(columns), _MODELS_SIDE_BY_SIDE):
        lines = [
            [printable(cell) for cell in (line[0], *line[start : start + _MODELS_SIDE_BY_SIDE])]
            for line in (columns, *rows)
        ]
        print_table(lines[0], lines[1:])
