"""The options that turn images, sound and tables into a model's rows. A bundle stores them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import prod
from pathlib import Path
from typing import Annotated, Any

import pydantic

from ..options import FLAG, NAME, OptionError, Options, Rule, list_of, number, one_of, option, whole

MAX_ROW_VALUES = 2**24
INTERPOLATIONS = (
    *("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"),
    *("bilinear-no-antialias", "bicubic-no-antialias"),
)


def _crop(given: Any, as_number: Any) -> Any:
    if isinstance(given, bool):
        return 1.0 if given else False
    return False if str(given).lower() == "none" else as_number(given)


_SIZE = list_of(whole(1), most=2).after(
    lambda v: re.sub("[xX]", ",", v) if isinstance(v, str) else v
)
_CROP = Rule(
    "a share from 0.1 to 1, such as 0.875, or none (False in Python)",
    Annotated[number(0.1, 1).annotation, pydantic.WrapValidator(_crop)],
    "N",
)
_FILE = Rule("a path", str, "FILE").after(lambda v: str(v) if isinstance(v, Path) else v)


def size_option() -> Any:
    return option((), _SIZE, "Pixels or samples, where the model leaves the size open.", "N|HxW")


@dataclass(frozen=True)
class Preprocessing(Options):
    """How a file becomes a row.

    A value is `(level * scale - mean) / std`, where white and full loudness have level 1.
    """

    size: Sequence[int] = size_option()
    crop: float | None = option(
        None,
        _CROP,
        "Resize pictures and keep this share of their centre, such as 224/256; alone, 1. "
        "none stretches them. [default: chosen by the labels]",
        "[FRACTION]",
    )
    interpolation: str | None = option(
        None, one_of(INTERPOLATIONS), "How pictures are resized. [default: bilinear]"
    )
    preprocessor: str | None = option(
        None,
        _FILE,
        "Hugging Face's preprocessor_config.json or timm's config.json, or none. "
        "[default: the one beside the model]",
    )
    """It fills in the other options, and is gone once the model has been opened."""
    scale: float | None = option(
        None,
        number(0.01, 1e12, ", the value of white or full loudness, such as 1 or 255"),
        "The value of white or full loudness, such as 255. [default: 1]",
    )
    mean: Sequence[float] = option(
        (), list_of(number(-1e12, 1e12)), "Subtracted from each channel, after --scale."
    )
    std: Sequence[float] = option(
        (), list_of(number(1e-12, 1e12)), "Divides each channel, after --mean."
    )
    bgr: bool = option(False, FLAG, "The model takes blue first.")
    sample_rate: int | None = option(
        None, whole(1000, 768_000), "The rate that the model takes.", "HZ"
    )
    columns: Sequence[str] = option(
        (),
        list_of(NAME),
        "The columns of a table that the model takes, in its order. "
        "[default: its inputs' names, or else the table's order]",
    )
    squash: bool = False
    """Whether a picture is stretched before it is cropped. Only a preprocessor file says so."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if prod(self.size) > MAX_ROW_VALUES:
            raise OptionError(f"size must come to at most {MAX_ROW_VALUES:,} pixels or samples")

    @property
    def sets_levels(self) -> bool:
        return bool(self.scale or self.mean or self.std)

    def with_levels_of(self, other: "Preprocessing") -> "Preprocessing":
        return replace(self, scale=other.scale, mean=other.mean, std=other.std, bgr=other.bgr)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Preprocessing":
        """A bundle stores each option under the name that users know it by."""
        return Preprocessing(**stored)

    def to_json(self) -> dict[str, Any]:
        return {k: [*v] if isinstance(v, tuple) else v for k, v in asdict(self).items() if v}
