"""Split the clean rows into parts that never mix."""

from dataclasses import astuple, dataclass
from math import ceil

import numpy as np

from ...detector.calibration import rows_needed
from ...detector.errors import InputError
from ...detector.tensors import Array

MIN_ROWS = 100

_CALIBRATION, _HELD_OUT, _TUNING = 0.35, 0.15, 0.10
# Past these, more rows cost time and memory and change little.
_MAX_TRAINING, _MAX_TUNING, _MAX_HELD_OUT, _MAX_CALIBRATION = 4000, 2000, 4000, 20000


@dataclass(frozen=True)
class RowSplit:
    """The row numbers in each part. A row's attacked and noisy versions stay in its part."""

    training: Array
    """Trains the heads."""
    tuning: Array
    """Puts the heads on one scale."""
    calibration: Array
    """Sets the threshold."""
    held_out: Array
    """Shapes nothing. The report is measured on it."""

    def of(self, rows: Array) -> "RowSplit":
        """The entries of `rows` at these places."""
        return RowSplit(*(rows[part] for part in astuple(self)))


def fewest_rows(fpr: float) -> int:
    return max(ceil(rows_needed(fpr) / _CALIBRATION), MIN_ROWS)


def most_rows(fpr: float) -> int:
    """With this many, every part is full."""
    return ceil(_most_for_calibration(fpr) / _CALIBRATION)


def _most_for_calibration(fpr: float) -> int:
    return max(_MAX_CALIBRATION, 50 * rows_needed(fpr))


def split_rows(count: int, fpr: float, *, problem: str = "") -> RowSplit:
    """Split the places of `count` shuffled, distinct rows. `problem` may say why they are few."""
    rows = np.arange(count)
    if count < (needed := fewest_rows(fpr)):
        supported = ceil(1e5 / max(int(_CALIBRATION * count) - 1, 1)) / 1e5
        higher = f", or use --fpr {supported:g} or higher" if count >= MIN_ROWS else ""
        raise InputError(
            f"too few rows: a false-alarm rate of {fpr:g} needs at least {needed} distinct rows, "
            f"and the data has {count}; give more clean rows{higher}"
            + (f". Left out: {problem}" if problem else "")
        )
    sizes = [
        min(ceil(_CALIBRATION * len(rows)), _most_for_calibration(fpr)),
        min(round(_HELD_OUT * len(rows)), _MAX_HELD_OUT),
        min(round(_TUNING * len(rows)), _MAX_TUNING),
    ]
    calibration, held_out, tuning, rest = np.split(rows, np.cumsum(sizes))
    return RowSplit(rest[:_MAX_TRAINING], tuning, calibration, held_out)


def split_each_class(classes: Array, rng: np.random.Generator) -> RowSplit:
    """Split the places of rows with these classes, so that each part has its share of each."""
    shares = np.cumsum([_CALIBRATION, _HELD_OUT, _TUNING])
    by_class = [
        np.split(own, np.ceil(shares * len(own)).astype(int))
        for own in (np.flatnonzero(classes == index) for index in np.unique(classes))
    ]
    calibration, held_out, tuning, training = (
        rng.permutation(np.concatenate(part)) for part in zip(*by_class, strict=True)
    )
    return RowSplit(training, tuning, calibration, held_out)
