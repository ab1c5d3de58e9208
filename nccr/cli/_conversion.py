"""The options that say how images and sound become a model's rows."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..detector.errors import InputError
from ._options import parse_numbers, parse_size

if TYPE_CHECKING:
    from ..training.data.conversion import Conversion

ScaleOption = Annotated[
    str,
    typer.Option(
        metavar="N", help="The value of white or full loudness, such as 255.  [default: 1]"
    ),
]
MeanOption = Annotated[
    str, typer.Option(metavar="NUMBERS", help="Subtracted from each channel, after --scale.")
]
StdOption = Annotated[
    str, typer.Option(metavar="NUMBERS", help="Divides each channel, after --mean.")
]
BgrOption = Annotated[bool, typer.Option("--bgr", help="The model takes blue first.")]
SampleRateOption = Annotated[
    int | None, typer.Option(metavar="HZ", help="The rate that the model takes.")
]


def parse_conversion(
    size: str, scale: str, mean: str, std: str, bgr: bool, sample_rate: int | None
) -> "Conversion":
    from ..training.data.conversion import Conversion

    scales = parse_numbers("--scale", scale, "255")
    if len(scales) > 1:
        raise InputError(f"--scale takes one number, such as 255; got '{scale}'")
    return Conversion(
        size=parse_size(size),
        scale=scales[0] if scales else None,
        mean=parse_numbers("--mean", mean, "0.485,0.456,0.406"),
        std=parse_numbers("--std", std, "0.229,0.224,0.225"),
        bgr=bgr,
        sample_rate=sample_rate,
    )
