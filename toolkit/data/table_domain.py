"""The values that a table's rows can take, with sizes in each column's standard deviation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...detector.table import TableColumns
from ...detector.tensors import Array
from ..modalities import Tables
from .domain import Domain

DEVIATIONS = 256
"""Unit space spans this many standard deviations of each column, with its mean in the middle."""
USUAL_SIZES = (0.1, 0.25, 0.5, 1.0, 2.0)
"""Of attacks, in standard deviations. They are fixed, so that a user can repeat them."""

_ROUNDING = 1e-4
"""In standard deviations. Unit space, which is float32, cannot hold a smaller change."""


@dataclass(frozen=True)
class TableDomain(Domain):
    """A change keeps whole numbers whole, values within their range, and categories as they are."""

    limits_attacks = True

    table: TableColumns

    @staticmethod
    def over(table: TableColumns, dtype: str) -> "TableDomain":
        span = (DEVIATIONS * table.spreads[None]).astype(np.float32)
        low = (table.means - span / 2).astype(np.float32)
        return TableDomain(low, span, dtype, False, Tables(), table)

    def from_unit(self, unit: Array) -> Array:
        return self.table.on_grid(self.low + unit * self.span.astype(float)).astype(self.dtype)

    def moved(self, x: Array, unit: Array) -> Array:
        """Whole numbers are rounded back towards `x`, so that no change exceeds its size."""
        table = self.table
        steps = (unit.astype(np.float64) - self.to_unit(x)) * DEVIATIONS
        whole = np.trunc((steps + _ROUNDING * np.sign(steps)) * table.spreads)
        change = np.where(table.is_whole, whole, steps * table.spreads)
        change[(np.abs(steps) < _ROUNDING) | table.is_category] = 0
        low, high = np.minimum(table.lowest, x), np.maximum(table.highest, x)
        return np.asarray((x + change).clip(low, high), self.dtype)

    def as_noise(self, change: Array) -> Array:
        return np.where(self.table.is_whole, change.round(), change) * ~self.table.is_category

    def random_rows(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        x = self.from_unit(0.5 + rng.standard_normal(shape) / DEVIATIONS)
        return np.where(self.table.is_category, self.table.lowest, x).astype(self.dtype)

    def unit_sizes(self, option: str, given: Sequence[float]) -> list[float]:
        return [size / DEVIATIONS for size in given]

    def stated(self, size: float) -> float:
        return size * DEVIATIONS

    def describe(self, size: float) -> str:
        return f"{self.stated(size):.3g} SD"

    describe_radius = describe
