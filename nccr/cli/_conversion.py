"""The options that say how images and sound become a model's rows."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..detector.errors import InputError
from ._options import parse_numbers, parse_size

if TYPE_CHECKING:
    from ..detector.preprocessing.options import Preprocessing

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
CropOption = Annotated[
    str,
    typer.Option(
        metavar="[FRACTION]",
        help="Resize pictures and keep this share of their centre, such as 224/256; alone, 1. "
        "none stretches them. Chosen by the labels if left out.",
    ),
]
InterpolationOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="bilinear, bicubic, nearest, box, hamming, lanczos, bilinear-no-antialias or "
        "bicubic-no-antialias.  [default: bilinear]",
    ),
]
PreprocessorOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Hugging Face's preprocessor_config.json or timm's config.json, or none. "
        "Found beside the model if left out.",
    ),
]


def parse_conversion(
    size: str,
    scale: str,
    mean: str,
    std: str,
    bgr: bool,
    sample_rate: int | None,
    crop: str,
    interpolation: str | None,
    preprocessor: str | None,
) -> "Preprocessing":
    from ..detector.preprocessing.options import Preprocessing

    scales = parse_numbers("--scale", scale, "255")
    if len(scales) > 1:
        raise InputError(f"--scale takes one number, such as 255; got '{scale}'")
    crops = [False] if crop.lower() == "none" else parse_numbers("--crop", crop, "0.875")
    if len(crops) > 1:
        raise InputError(f"--crop takes one number, such as 0.875 or 224/256; got '{crop}'")
    return Preprocessing(
        size=parse_size(size),
        scale=scales[0] if scales else None,
        mean=parse_numbers("--mean", mean, "0.485,0.456,0.406"),
        std=parse_numbers("--std", std, "0.229,0.224,0.225"),
        bgr=bgr,
        sample_rate=sample_rate,
        crop=crops[0] if crops else None,
        interpolation=interpolation and interpolation.lower(),
        preprocessor=preprocessor,
    )
