"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError

BundleArgument = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle from nccr fit.")]
DeviceOption = Annotated[
    str,
    typer.Option(
        metavar="auto|cpu|cuda[:N]|tensorrt[:N]",
        help="Where the model runs. Only auto ever falls back to the CPU.",
    ),
]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, help="CPU threads. Lower it on a machine that is shared.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DATA_FORMS = (
    "an .npz, .npy, IDX or CIFAR file, a folder or zip of images or sound, or a CSV of paths"
)
InputOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The input to guard, if there are several.")
]
SizeOption = Annotated[
    str,
    typer.Option(metavar="N|HxW", help="Pixels or samples, where the model leaves the size open."),
]
SplitOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The splits of DATA to read, such as test, val,test or all."),
]
LabelsOption = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL|COLUMN",
        help="Where DATA has its labels: a level of folders from 1, a list's column, or an array.",
    ),
]
OutputOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The output with the class scores, if there are several."),
]


def parse_size(text: str) -> list[int]:
    if text and not re.fullmatch(r"[0-9]{1,9}([xX,][0-9]{1,9})?", text):
        raise InputError(f"--size takes a number, or height and width such as 96x128; got '{text}'")
    return [int(number) for number in re.findall("[0-9]+", text)]


def parse_numbers(option: str, text: str, example: str) -> list[float]:
    try:
        fractions = [size.partition("/") for size in text.split(",")] if text else []
        return [float(top) / float(bottom if slash else 1) for top, slash, bottom in fractions]
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{option} takes numbers or fractions with commas between, such as {example}; "
            f"got '{text}'"
        ) from error
