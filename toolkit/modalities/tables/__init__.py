"""A table's rows: a few values, each in a unit of its own."""

from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np

from ....detector.tensors import MAX_COLUMNS, Array
from ..arrays import Arrays

_FEWEST_PIXELS, _LEVELS = 64, 256


@dataclass(frozen=True)
class Tables(Arrays):
    """`fit` and `evaluate` size and limit changes to these rows with a `TableDomain`."""

    own_attacks = frozenset({"Edits", "Copied", "Blend"})

    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self | None:
        """Any short flat rows, unless they look like flattened pixels."""
        if x.ndim != 2 or x.shape[1] > MAX_COLUMNS:
            return None
        return None if could_be_pixels(x.shape[1]) and len(np.unique(x)) <= _LEVELS else cls()


def could_be_pixels(width: int) -> bool:
    """Whether a flat row of this length is a square picture, in grey or in colour."""
    return any(isqrt(width // n) ** 2 * n == width >= _FEWEST_PIXELS * n for n in (1, 3))
