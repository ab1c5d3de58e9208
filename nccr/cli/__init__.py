"""The `nccr` command. Each subcommand imports its work only when it runs."""

import os
import signal
import sys
import traceback
import warnings
from typing import Annotated

import typer

from .. import __version__
from ..detector.errors import InputError
from . import calibrate, check, demo, fit, inspect, serve
from ._console import fail, warn

_BAD_INPUT, _INTERNAL_FAULT = 2, 3

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    demo.demo,
    inspect.inspect,
    fit.fit,
    check.check,
    calibrate.calibrate,
    serve.serve,
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nccr {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Flag adversarial and backdoor-triggered inputs to an ONNX classifier."""


def main() -> None:
    """Run a command. Status 1 is kept for findings, so no failure may end with it."""
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    # Unwind as for Ctrl-C, so that partial files and child processes are cleaned up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="nccr")
    except InputError as error:
        fail(str(error))
        sys.exit(_BAD_INPUT)
    except SystemExit as stop:
        if stop.code != 1:
            raise
        # Typer and Rich both end with 1 when the reader of stdout has gone away.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(_INTERNAL_FAULT)
    except Exception:
        traceback.print_exc()
        fail("this is a fault in nccr; please report it with the lines above")
        sys.exit(_INTERNAL_FAULT)
