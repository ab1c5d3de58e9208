"""Join the arrays of several splits, pick some rows of one or convert it, without reading them."""

from collections.abc import Callable, Mapping
from types import EllipsisType

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from .sources import RowArray


class ArrayView:
    """The arrays of some splits, end to end. Given `numbers`, it has only those of their rows."""

    def __init__(self, parts: Mapping[str, RowArray], numbers: Array | None = None) -> None:
        self._splits, self._parts = list(parts), list(parts.values())
        first = self._parts[0]
        if any((p.dtype, p.shape[1:]) != (first.dtype, first.shape[1:]) for p in self._parts):
            raise InputError(
                f"the splits {', '.join(parts)} differ in shape or dtype; choose one with --split"
            )
        self._starts = np.cumsum([0, *map(len, self._parts)])
        self._numbers = np.arange(self._starts[-1]) if numbers is None else numbers
        self.dtype, self.shape = first.dtype, (len(self._numbers), *first.shape[1:])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        wanted = self._numbers[rows]
        owners = np.searchsorted(self._starts, wanted, "right") - 1
        joined = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        for owner in np.unique(owners):
            own = owners == owner
            joined[own] = self._parts[owner][wanted[own] - self._starts[owner]]
        return joined

    def name(self, row: int) -> str:
        """The row's number in its own array, after the split's name if there are several."""
        owner = int(np.searchsorted(self._starts, self._numbers[row], "right")) - 1
        number = self._numbers[row] - self._starts[owner]
        return f"{self._splits[owner]}/{number}" if len(self._parts) > 1 else str(number)


class ConvertedArray:
    """An array whose values are converted one by one as they are read."""

    def __init__(self, array: RowArray, convert: Callable[[Array], Array]) -> None:
        self._array, self._convert = array, convert
        self.dtype, self.shape = self[:1].dtype, array.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        return self._convert(self._array[rows])
