"""The settings that turn images and sound into a model's rows. A bundle stores them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import isfinite, prod
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..errors import InputError
from ..tensors import Array
from .resizing import INTERPOLATIONS, Framing

MAX_ROW_VALUES = 2**24
MAX_SAMPLE_RATE = 768_000

_LEAST_SCALE, _LEAST_CROP = 0.01, 0.1


@dataclass(frozen=True)
class Preprocessing:
    """A value is `(level * scale - mean) / std`, where white and full loudness have level 1."""

    size: Sequence[int] = ()
    """Height and width, or a number of samples."""
    scale: float | None = None
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    bgr: bool = False
    sample_rate: int | None = None
    crop: float | None = None
    """The share of the resized picture's side that is kept. False stretches it, as does None."""
    squash: bool = False
    """The picture is stretched before it is cropped."""
    interpolation: str | None = None
    preprocessor: str | None = None
    """A file that fills in the rest, or "none". It is gone once the model has been opened."""

    def __post_init__(self) -> None:
        for name, fits, wanted in (
            (
                "size",
                _all(self.size, Integral, 1)
                and len(self.size) <= 2
                and prod(self.size) <= MAX_ROW_VALUES,
                f"one or two whole numbers, for at most {MAX_ROW_VALUES:,} pixels or samples",
            ),
            (
                "scale",
                self.scale is None or _all([self.scale], Real, _LEAST_SCALE),
                "the value that white or full loudness gets, such as 1 or 255",
            ),
            (
                "crop",
                self.crop is None
                or self.crop is False
                or (_all([self.crop], Real, _LEAST_CROP) and self.crop <= 1),
                f"a share from {_LEAST_CROP} to 1, such as 0.875, or none (False in Python)",
            ),
            (
                "interpolation",
                self.interpolation in (None, *INTERPOLATIONS),
                f"one of {', '.join(INTERPOLATIONS)}",
            ),
            ("preprocessor", isinstance(self.preprocessor, str | None), "a path"),
            ("mean", _all(self.mean, Real, -np.inf), "a list of numbers"),
            ("std", _all(self.std, Real, 1e-12), "a list of numbers above 0"),
            (
                "sample_rate",
                self.sample_rate is None
                or (
                    _all([self.sample_rate], Integral, 1000) and self.sample_rate <= MAX_SAMPLE_RATE
                ),
                f"in hertz, from 1000 to {MAX_SAMPLE_RATE}",
            ),
        ):
            if not fits:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

    @property
    def sets_levels(self) -> bool:
        return bool(self.scale or self.mean or self.std)

    @property
    def framing(self) -> Framing:
        stretch = self.squash or not self.crop
        return Framing(float(self.crop or 1), stretch, self.interpolation or "bilinear")

    def with_levels_of(self, other: "Preprocessing") -> "Preprocessing":
        return replace(self, scale=other.scale, mean=other.mean, std=other.std, bgr=other.bgr)

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Preprocessing":
        return Preprocessing(**stored)

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items() if value}

    def levels(
        self, raw: Array, full: float, dtype: str, channel_axis: int | None, *, sound: bool = False
    ) -> Array:
        """Rows of `dtype` from `raw`, in which white or full loudness has the value `full`."""
        kind = np.dtype(dtype)
        scale, mean = self._scale_and_mean(kind, sound)
        channels = 1 if channel_axis is None else raw.shape[channel_axis]

        def by_channel(name: str, values: Sequence[float]) -> Array:
            if len(values) not in (1, channels):
                raise InputError(
                    f"--{name} has {len(values)} values, but the model takes {channels} "
                    f"channel{'s' * (channels > 1)}; give one value, or one for each"
                )
            trailing = 0 if channel_axis is None else raw.ndim - 1 - channel_axis
            return np.array(values, np.float32).reshape(-1, *[1] * trailing)

        if self.bgr and channel_axis is not None and channels >= 3:
            raw = raw.take([2, 1, 0, *range(3, channels)], channel_axis)
        x: Array = raw.astype(np.float32) / np.float32(full / scale)
        x = (x - by_channel("mean", mean)) / by_channel("std", self.std or [1])
        if kind.kind != "f":
            x = x.round().clip(np.iinfo(kind).min, np.iinfo(kind).max)
        return np.asarray(x, kind)

    def describe(self, dtype: str, *, sound: bool) -> str:
        scale, mean = self._scale_and_mean(np.dtype(dtype), sound)
        steps = [f"from {-scale if sound else 0:g} to {scale:g}"]
        if any(mean):
            steps.append(f"less {'/'.join(f'{value:g}' for value in mean)}")
        if self.std:
            steps.append(f"over {'/'.join(f'{value:g}' for value in self.std)}")
        return ", ".join(steps)

    def _scale_and_mean(self, dtype: np.dtype[Any], sound: bool) -> tuple[float, Sequence[float]]:
        """Integers use their whole range, unless the settings say otherwise."""
        if dtype.kind == "f":
            return self.scale or 1, self.mean or [0]
        if sound:
            half = 2 ** (8 * dtype.itemsize - 1)
            return self.scale or half, self.mean or [-half if dtype.kind == "u" else 0]
        return self.scale or 255, self.mean or [128 if dtype.name == "int8" else 0]


def _all(values: object, kind: type, least: float) -> bool:
    return isinstance(values, list | tuple) and all(
        isinstance(value, kind) and isfinite(value) and value >= least  # type: ignore[arg-type,operator]
        for value in values
    )
