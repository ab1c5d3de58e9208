"""Show rows of a table by their fields."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ....detector.batch import Batch
from ....detector.table import TableColumns
from ....detector.tensors import Array
from .base import Display

_NEAR = 0.05
"""Near-duplicates differ by less than this many standard deviations, in a typical column."""
_PATTERN_CELLS = 4096
_FURTHEST = 1e4


class ShownField(NamedTuple):
    name: str
    value: str
    usual: str = ""
    """The median of the class that the model gave the row. A category has none."""
    distance: float | None = None
    """From that, in standard deviations."""


class TableDisplay(Display):
    kind, pattern_cells = "table", 2

    def __init__(self, table: TableColumns) -> None:
        self._table = table

    def fields(self, row: Batch, prediction: int) -> list[ShownField]:
        table, x = self._table, row.x[0]
        usual = table.class_medians[prediction]
        found = [
            ShownField(name, _text(x[i]))
            if table.is_category[i]
            else ShownField(
                name, _text(x[i]), f"{usual[i]:.6g}", (x[i] - usual[i]) / table.spreads[i]
            )
            for i, name in enumerate(table.names.tolist())
        ]
        return found + _others(row.others)

    def signature(self, x: Array) -> Array:
        standard = ((x - self._table.means) / self._table.spreads).clip(-_FURTHEST, _FURTHEST)
        return np.asarray(standard / (_NEAR * np.sqrt(len(x))))

    def pattern(self, x: Array, prediction: int) -> Array:
        """A cell for each exact value that is unusual in its class."""
        table, cells = self._table, np.zeros(_PATTERN_CELLS, np.int8)
        unusual = np.abs(x - table.class_means[prediction]) > table.spreads
        for column in np.flatnonzero(unusual & ~table.is_category):
            cells[zlib.crc32(f"{column} {x[column]}".encode()) % _PATTERN_CELLS] = 1
        return cells


def _others(inputs: Mapping[str, Array]) -> list[ShownField]:
    return [
        ShownField(name, ", ".join(map(_text, value.ravel()))) for name, value in inputs.items()
    ]


def _text(value: object) -> str:
    """A float32 that was widened, to lie beside whole numbers, is shown as it was sent."""
    if not isinstance(value, np.floating):
        return str(value)
    with np.errstate(over="ignore"):
        is_narrow = np.float32(value) == value and not value.is_integer()
    return str(np.float32(value) if is_narrow else value).removesuffix(".0")
