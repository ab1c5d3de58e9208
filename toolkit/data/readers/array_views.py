"""Splits of arrays, joined or picked out without reading them."""

from collections.abc import Mapping
from types import EllipsisType

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from .stored_array import StoredArray


class JoinedArray:
    """The arrays of several splits as one, without reading any."""

    def __init__(self, parts: Mapping[str, Array | StoredArray]) -> None:
        self._names, self._parts = list(parts), list(parts.values())
        first = self._parts[0]
        if any((p.dtype, p.shape[1:]) != (first.dtype, first.shape[1:]) for p in self._parts):
            raise InputError(
                f"the splits {', '.join(parts)} differ in shape or dtype; choose one with --split"
            )
        self._starts = np.cumsum([0, *map(len, self._parts)])
        self.dtype, self.shape = first.dtype, (int(self._starts[-1]), *first.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        wanted = rows if isinstance(rows, np.ndarray) else np.arange(len(self))[rows]
        owners = np.searchsorted(self._starts, wanted, "right") - 1
        joined = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        for owner in np.unique(owners):
            own = owners == owner
            joined[own] = self._parts[owner][wanted[own] - self._starts[owner]]
        return joined

    def name(self, row: int) -> str:
        """Its split, and its number there."""
        owner = int(np.searchsorted(self._starts, row, "right")) - 1
        return f"{self._names[owner]}/{row - self._starts[owner]}"


class ChosenRows:
    """Some rows of an array, which keep their numbers as names."""

    def __init__(self, array: Array | StoredArray, numbers: Array) -> None:
        self._array, self._numbers = array, numbers
        self.dtype, self.shape = array.dtype, (len(numbers), *array.shape[1:])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        return self._array[self._numbers[rows]]

    def name(self, row: int) -> str:
        return str(self._numbers[row])


ArrayView = JoinedArray | ChosenRows
