"""What the review needs to know about one kind of row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ....detector.tensors import Array

SIGNATURE_VALUES = 256
_NEAR = 0.25
"""The distance between two unit vectors whose rows are near-duplicates. See `signature`."""


class Display(ABC):
    """Shows single rows, which have no batch axis, and describes them for grouping."""

    kind: ClassVar[str]
    pattern_cells: ClassVar[int]
    """How many cells of `pattern` the smallest trigger covers."""

    @abstractmethod
    def signature(self, x: Array) -> Array:
        """A vector of fixed length. Near-duplicates lie less than 1 apart."""

    @abstractmethod
    def pattern(self, x: Array, prediction: int) -> Array:
        """An int8 vector of fixed length. Rows with one trigger agree in some cells."""


class Drawn(Display):
    """A display that has a picture of each row."""

    @abstractmethod
    def picture(self, x: Array) -> Array:
        """[height, width, channels] in 0..1."""

    @abstractmethod
    def covered(self, x: Array) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Each part of the `COVER_GRID` square in turn, and the row with that part covered."""


COVER_GRID = 8


def direction(values: Array) -> Array:
    """A signature that ignores the values' scale."""
    padded = np.pad(values.astype(np.float32), (0, SIGNATURE_VALUES - len(values)))
    return np.asarray(padded / (_NEAR * max(float(np.linalg.norm(padded)), 1e-12)))


def part_of(size: int, start: int, stop: int) -> slice:
    """The values under the cells from `start` to `stop` of the `COVER_GRID`."""
    return slice(max(start, 0) * size // COVER_GRID, -(-stop * size // COVER_GRID))
