"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..detector.errors import InputError
from ..detector.files import require_writable

BundleArgument = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle from nccr fit.")]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(help="Where the model runs. cuda never falls back to the CPU."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
OutputOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The output with the class scores, if there are several."),
]


def require_target(target: Path, *inputs: Path) -> None:
    """Refuse a target that cannot be written, or that would overwrite one of `inputs`."""
    if str(target) == "-":
        raise InputError("-o takes a file name; nccr does not write files to stdout")
    require_writable(target)
    for path in inputs:
        if target.exists() and path.exists() and target.samefile(path):
            raise InputError(f"-o {target} would overwrite an input; choose another name")
