"""The `nccr` command. Each subcommand imports its work only when it runs."""

import errno
import io
import os
import signal
import sys
import traceback
import warnings
from typing import Annotated

import typer

from .. import __version__
from ..detector.errors import InputError, OutOfMemoryError
from . import (
    alerts,
    audit,
    calibrate,
    check,
    check_gpu,
    demo,
    evaluate,
    export,
    fit,
    inspect,
    review,
    scan,
    serve,
    study,
)
from .common.console import fail, warn
from .common.crop import CropCommand
from .common.environment import EnvironmentCommand
from .common.options import with_options
from .common.status import BAD_INPUT, BROKEN_PIPE, INTERNAL_FAULT, Finding

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command, _without in (
    (demo.demo, ["threads"]),
    (inspect.inspect, ["threads"]),
    (fit.fit, []),
    (check.check, ["labels"]),
    (evaluate.evaluate, []),
    (calibrate.calibrate, ["labels"]),
    (serve.serve, []),
    (alerts.alerts, []),
    (review.review, []),
    (export.export, []),
    (check_gpu.check_gpu, ["labels"]),
    (scan.scan, []),
    (audit.audit, []),
    (audit.repair, []),
):
    _kind = EnvironmentCommand if _command is serve.serve else CropCommand
    app.command(cls=_kind)(with_options(_command, _without))
_studies = typer.Typer(
    help="Measure coverage and robustness, and make a model more robust.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for _study in (study.coverage, study.robustness, study.fuzz, study.retrain, study.correlate):
    _studies.command(cls=CropCommand)(with_options(_study))
app.add_typer(_studies, name="study")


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


def _drop_stdout() -> None:
    """Python would otherwise try the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _fill_closed_streams() -> None:
    """Put the null device where a standard stream is closed, as by `>&-`.

    The next file or socket to be opened would otherwise take its descriptor, and get the log.
    """
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        try:
            os.fstat(descriptor)
        except OSError:
            # Those below it are open, so this is the lowest descriptor that is free.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
        if getattr(sys, name) is None:
            mode = "w" if descriptor else "r"
            stream = os.fdopen(descriptor, mode, errors="backslashreplace", closefd=False)
            setattr(sys, name, stream)


def _is_out_of_memory(error: Exception) -> bool:
    """torch has no error of its own for the CPU's memory."""
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError) and "DefaultCPUAllocator" in str(error))
    )


def main() -> None:
    """Run a command. Status 1 is kept for findings, so no failure may end with it."""
    _fill_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    # Unwind as for Ctrl-C, so that partial files and child processes are cleaned up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        app(prog_name="nccr")
    except (InputError, OutOfMemoryError) as error:
        fail(str(error))
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code != 1 or isinstance(stop, Finding):
            raise
        # Typer and Rich both end with 1 when the reader of stdout has gone away.
        _drop_stdout()
        sys.exit(BROKEN_PIPE)
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            _drop_stdout()
            fail("cannot write the result: the disk is full")
            sys.exit(BAD_INPUT)
        if _is_out_of_memory(error):
            traceback.clear_frames(error.__traceback__)  # They hold what has filled it.
            fail("memory ran out; give the command more, or give it fewer or smaller rows")
            sys.exit(BAD_INPUT)
        traceback.print_exc()
        fail("this is a fault in nccr; please report it with the lines above")
        sys.exit(INTERNAL_FAULT)
