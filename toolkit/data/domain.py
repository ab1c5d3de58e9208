"""The range of values that the data spans, so that noise and attacks can be sized to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array

STEPS = 255
"""Steps from the lowest 8-bit value to the highest."""

_COLOUR_CHANNELS = 4
_TABLE_COLUMNS = 1024
_VALUES_TO_SAMPLE = 2**21


@dataclass(frozen=True)
class Domain:
    """Maps rows to and from unit space, where each channel spans 0..1."""

    low: Array
    span: Array
    dtype: str
    eight_bit: bool
    """Each channel takes at most 256 values, as pixels do."""
    picture_axis: int | None
    """The channel axis of a batch, if the rows are pictures."""
    sound: bool = False

    @staticmethod
    def of(rows: Array | Iterable[Array], *, sound: bool = False) -> "Domain":
        """From one batch, or from a stream of them. Only sound may vary in length."""
        parts = iter([rows] if isinstance(rows, np.ndarray) else rows)
        x = next(parts)
        axis = 1 if x.shape[1] < x.shape[-1] else x.ndim - 1
        colours = x.ndim > 2 and x.shape[axis] <= _COLOUR_CHANNELS and not sound
        shared = sound or x.shape[axis] > _TABLE_COLUMNS
        others = tuple(i for i in range(x.ndim) if shared or i != axis)
        low, high = x.min(axis=others, keepdims=True), x.max(axis=others, keepdims=True)
        sample, room = [], _VALUES_TO_SAMPLE
        for part in chain([x], parts):
            low = np.minimum(low, part.min(axis=others, keepdims=True))
            high = np.maximum(high, part.max(axis=others, keepdims=True))
            if room > 0:
                kept = np.moveaxis(part[: max(room // part[0].size, 1)], axis, 0)
                sample.append(kept.reshape(len(kept) if colours else 1, -1))
                room -= kept.size
        low = low.astype(np.float32)
        span, whole = high.astype(np.float32) - low, np.float32(high.max()) - low.min()
        if not span.max() > 0:
            raise InputError(f"every value in the data is {x.flat[0]}; give real inputs")
        # Flat pixels or samples share one range, though a corner pixel may never use it.
        # A table's columns, in units of their own, do not.
        if not colours and np.median(span) >= whole / 4:
            low, span = np.full_like(low, low.min()), np.full_like(span, whole)
        span = np.where(span > 0, span, span[span > 0].min())

        eight_bit = all(len(np.unique(channel)) <= STEPS + 1 for channel in np.hstack(sample))
        picture_axis = axis if x.ndim == 4 and colours else None
        return Domain(low, span, x.dtype.name, eight_bit, picture_axis, sound)

    def to_unit(self, x: Array) -> Array:
        unit: Array = np.clip((x - self.low) / self.span, 0, 1).astype(np.float32)
        return unit

    def from_unit(self, unit: Array) -> Array:
        """Rows as a client could send them: in range, and on the data's own grid."""
        unit = np.clip(unit, 0, 1)
        if self.eight_bit:
            unit = np.round(unit * STEPS) / STEPS
        x: Array = self.low + unit * self.span
        return (x if np.dtype(self.dtype).kind == "f" else x.round()).astype(self.dtype)

    def describe(self, size: float) -> str:
        """A distance in unit space, as the field writes it."""
        return f"{size * STEPS:.3g}/255" if self.eight_bit else f"{size:.2g}"
