"""Turn the public functions' arguments into what the subpackages take."""

import os
from collections.abc import Sequence
from pathlib import Path

from .detector.errors import InputError
from .detector.preprocessing.options import Preprocessing


def path_of(name: str, given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {type(given).__name__}")
    return Path(given)


def optional_path(name: str, given: object) -> Path | None:
    return None if given is None else path_of(name, given)


def conversion_of(
    size: int | Sequence[int],
    scale: float | None,
    mean: float | Sequence[float],
    std: float | Sequence[float],
    bgr: bool,
    sample_rate: int | None,
    crop: float | None,
    interpolation: str | None,
    preprocessor: str | os.PathLike[str] | None,
) -> Preprocessing:
    return Preprocessing(
        size=[size] if isinstance(size, int) else size,
        scale=scale,
        mean=[mean] if isinstance(mean, int | float) else mean,
        std=[std] if isinstance(std, int | float) else std,
        bgr=bgr,
        sample_rate=sample_rate,
        crop=1 if crop is True else crop,
        interpolation=interpolation,
        preprocessor=None if preprocessor is None else str(path_of("preprocessor", preprocessor)),
    )
