"""Scale decoded pixels or samples to the values that a model takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..tensors import Array
from .options import Preprocessing


def to_levels(
    options: Preprocessing,
    raw: Array,
    full: float,
    dtype: str,
    channel_axis: int | None,
    *,
    sound: bool = False,
) -> Array:
    """Rows of `dtype` from `raw`, in which white or full loudness has the value `full`."""
    kind = np.dtype(dtype)
    scale, mean = _scale_and_mean(options, kind, sound)
    channels = 1 if channel_axis is None else raw.shape[channel_axis]

    def by_channel(name: str, values: Sequence[float]) -> Array:
        if len(values) not in (1, channels):
            raise InputError(
                f"--{name} has {len(values)} values, but the model takes {channels} "
                f"channel{'s' * (channels > 1)}; give one value, or one for each"
            )
        trailing = 0 if channel_axis is None else raw.ndim - 1 - channel_axis
        return np.array(values, np.float32).reshape(-1, *[1] * trailing)

    if options.bgr and channel_axis is not None and channels >= 3:
        raw = raw.take([2, 1, 0, *range(3, channels)], channel_axis)
    x: Array = raw.astype(np.float32) / np.float32(full / scale)
    x = (x - by_channel("mean", mean)) / by_channel("std", options.std or [1])
    if kind.kind != "f":
        x = x.round().clip(np.iinfo(kind).min, np.iinfo(kind).max)
    return np.asarray(x, kind)


def describe_levels(options: Preprocessing, dtype: str, *, sound: bool) -> str:
    scale, mean = _scale_and_mean(options, np.dtype(dtype), sound)
    steps = [f"from {-scale if sound else 0:g} to {scale:g}"]
    if any(mean):
        steps.append(f"less {'/'.join(f'{value:g}' for value in mean)}")
    if options.std:
        steps.append(f"over {'/'.join(f'{value:g}' for value in options.std)}")
    return ", ".join(steps)


def _scale_and_mean(
    options: Preprocessing, dtype: np.dtype[Any], sound: bool
) -> tuple[float, Sequence[float]]:
    """Integers use their whole range, unless the options say otherwise."""
    if dtype.kind == "f":
        return options.scale or 1, options.mean or [0]
    if sound:
        half = 2 ** (8 * dtype.itemsize - 1)
        return options.scale or half, options.mean or [-half if dtype.kind == "u" else 0]
    return options.scale or 255, options.mean or [128 if dtype.name == "int8" else 0]
