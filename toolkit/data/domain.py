"""The range of values that the data spans, so that noise and attacks can be sized to it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array
from ..modalities import Modality, modality_of

STEPS = 255
"""Steps from the lowest 8-bit value to the highest."""

_COLOUR_CHANNELS = 4
_TABLE_COLUMNS = 1024
_VALUES_TO_SAMPLE = 2**21


@dataclass(frozen=True)
class Domain:
    """The values that rows can take. It maps them to and from unit space, which spans 0..1."""

    limits_attacks: ClassVar[bool] = False
    """Whether an attack must see what `moved` makes of its rows, beyond any rounding to 8 bits."""

    low: Array
    span: Array
    dtype: str
    eight_bit: bool
    """Each channel takes at most 256 values, as pixels do."""
    modality: Modality

    @staticmethod
    def of(rows: Array | Iterable[Array], origin: type[Modality] | None = None) -> "Domain":
        """From one batch, or a stream of them. `origin` is the modality that decoded them."""
        parts = iter([rows] if isinstance(rows, np.ndarray) else rows)
        x = next(parts)
        modality = modality_of(x, origin)
        axis = 1 if x.shape[1] < x.shape[-1] else x.ndim - 1
        colours = x.ndim > 2 and x.shape[axis] <= _COLOUR_CHANNELS and not modality.one_range
        shared = modality.one_range or x.shape[axis] > _TABLE_COLUMNS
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
        return Domain(low, span, x.dtype.name, eight_bit, modality)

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

    def moved(self, x: Array, unit: Array) -> Array:
        """What a client could send, who had changed the rows `x` into these."""
        return self.from_unit(unit)

    def as_noise(self, change: Array) -> Array:
        """A change in the model's own units, as the probe may add it to any row."""
        return change if np.dtype(self.dtype).kind == "f" else change.round()

    def random_rows(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.from_unit(rng.uniform(size=shape))

    def unit_sizes(self, option: str, given: Sequence[float]) -> list[float]:
        """The sizes that a user gave to an option, in unit space."""
        if max(given, default=0) > 1:
            raise InputError(
                f"--{option} is a share of the data's range, such as 8/255, so it must be at most "
                f"1, not {max(given):g}. Only for a table is it in standard deviations"
            )
        return list(given)

    def stated(self, size: float) -> float:
        """A distance in unit space, as a user would give it."""
        return size

    def on_rows(self, change: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """Make a change in unit space into one of the model's own rows."""
        return lambda x: self.moved(x, change(self.to_unit(x)))

    def describe(self, size: float) -> str:
        """A distance in unit space, as the field writes it."""
        return f"{size * STEPS:.3g}/255" if self.eight_bit else f"{size:.2g}"

    def describe_radius(self, size: float) -> str:
        """An L2 distance, which the field does not write in steps of 1/255."""
        return f"{size:.3g}"
