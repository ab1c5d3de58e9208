"""`nccr study`, with one file for each study."""

import typer

from .._crop import CropCommand
from . import correlate, coverage, fuzz, retrain, robustness

app = typer.Typer(
    name="study",
    help="Measure coverage and robustness, and make a model more robust.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for _command in (
    coverage.coverage,
    robustness.robustness,
    fuzz.fuzz,
    retrain.retrain,
    correlate.correlate,
):
    app.command(cls=CropCommand)(_command)
