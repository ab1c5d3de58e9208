"""`nccr study correlate`."""

from pathlib import Path
from typing import Annotated

import typer

from ...detector.errors import InputError
from .._options import DeviceOption, JsonOption, ThreadsOption
from ._shared import FolderOption, limit_threads, run_study


def correlate(
    folder: FolderOption,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The study, in TOML.")
    ] = None,
    example: Annotated[
        bool,
        typer.Option(
            "--example", help="Run the study that comes with nccr. DIR/study.toml is its file."
        ),
    ] = False,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Train a family of models, and correlate every pair of measures."""
    if example == (file is not None):
        raise InputError("give either a study's TOML file or --example")
    limit_threads(threads)
    run_study(lambda runner: runner.correlate(file), folder, device, threads, json)
