"""`nccr study`, with a subcommand for each study."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..analysis.studies.options import (
    CoverageOptions,
    FuzzOptions,
    RetrainOptions,
    RobustnessOptions,
    StudyOptions,
)
from ..detector.errors import InputError
from ..detector.runtime.options import RuntimeOptions
from .common.console import print_json, print_table, printable, progress_bars, say, warn
from .common.options import JsonOption, ModelArgument, data_argument

if TYPE_CHECKING:
    from ..analysis.studies.common.result import StudyResult
    from ..analysis.studies.run import StudyRunner

_TestArgument = Annotated[Path, data_argument("Test rows")]
_TrainOption = Annotated[
    Path, typer.Option(metavar="DATA", help="Rows that the model was trained on.")
]
_FolderOption = Annotated[
    Path,
    typer.Option(
        "-o", metavar="DIR", help="For index.html, report.json and CSV. A study resumes from here."
    ),
]

_MODELS_SIDE_BY_SIDE = 7


def coverage(
    model: ModelArgument,
    data: _TestArgument,
    train: _TrainOption,
    folder: _FolderOption,
    options: CoverageOptions,
    common: StudyOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Measure how much of a network a test set exercises."""
    _run(lambda runner: runner.coverage(model, data, train, options), folder, common, runtime, json)


def robustness(
    models: Annotated[
        list[Path],
        typer.Argument(
            metavar="MODEL...", help="ONNX classifiers. The others are compared with the first."
        ),
    ],
    data: _TestArgument,
    folder: _FolderOption,
    options: RobustnessOptions,
    common: StudyOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Rank models by NCCR, and measure how hard each is to fool."""
    _run(lambda runner: runner.robustness(models, data, options), folder, common, runtime, json)


def fuzz(
    model: ModelArgument,
    data: _TestArgument,
    train: _TrainOption,
    folder: _FolderOption,
    options: FuzzOptions,
    common: StudyOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Generate failing tests in six ways, at equal budgets."""
    _run(lambda runner: runner.fuzz(model, data, train, options), folder, common, runtime, json)


def retrain(
    model: ModelArgument,
    data: Annotated[Path, data_argument("Labelled training rows")],
    folder: _FolderOption,
    *,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Rows to report on, which trained nothing.")
    ] = None,
    options: RetrainOptions,
    common: StudyOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Make a model more robust, and write it as DIR/hardened.onnx."""
    _run(lambda runner: runner.retrain(model, data, test, options), folder, common, runtime, json)


def correlate(
    folder: _FolderOption,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The study, in TOML.")
    ] = None,
    example: Annotated[
        bool,
        typer.Option(
            "--example", help="Run the study that comes with nccr. DIR/study.toml is its file."
        ),
    ] = False,
    *,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Train a family of models, and correlate every pair of measures."""
    if example == (file is not None):
        raise InputError("give either a study's TOML file or --example")
    _run(lambda runner: runner.correlate(file), folder, StudyOptions(), runtime, json)


def _run(
    study: Callable[["StudyRunner"], "StudyResult"],
    folder: Path,
    common: StudyOptions,
    runtime: RuntimeOptions,
    json: bool,
) -> None:
    from ..analysis.studies.run import StudyRunner
    from ..toolkit.reports.folder import PAGE

    try:
        with progress_bars() as progress:
            result = study(StudyRunner(folder, common, runtime, progress))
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
