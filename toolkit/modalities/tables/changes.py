"""Harmless changes to a table's rows, in their own units."""

import numpy as np

from ....detector.table import TableColumns
from ....detector.tensors import Array


def jittered(x: Array, table: TableColumns, size: float, rng: np.random.Generator) -> Array:
    """Noise of `size` standard deviations on each measurement."""
    return _measured_anew(x, x + size * table.spreads * rng.standard_normal(x.shape), table)


def shifted(x: Array, table: TableColumns, size: float) -> Array:
    """Every measurement rises by `size` standard deviations, as when traffic drifts."""
    return _measured_anew(x, x + size * table.spreads, table)


def rounded(x: Array, table: TableColumns, places: int) -> Array:
    """Each measurement keeps this many digits of its column's standard deviation."""
    step = 10.0 ** (np.floor(np.log10(table.spreads)) + 1 - places)
    return _measured_anew(x, (x / step).round() * step, table)


def _measured_anew(x: Array, changed: Array, table: TableColumns) -> Array:
    """Counts and categories are exact, and so is a value at the end of its range, such as a 0."""
    exact = table.is_whole | table.is_category | (x <= table.lowest) | (x >= table.highest)
    return np.where(exact, x, changed.clip(table.lowest, table.highest)).astype(x.dtype)
