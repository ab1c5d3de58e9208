"""Deal the clean rows into parts that never mix."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ...detector.calibration import rows_needed
from ...detector.errors import InputError
from ...detector.tensors import Array
from ..data.dataset import distinct_rows

MIN_ROWS = 100

_CALIBRATION, _HELD_OUT, _TUNING = 0.35, 0.15, 0.10
# Past these, more rows cost time and memory and change little.
_MAX_TRAINING, _MAX_TUNING, _MAX_HELD_OUT, _MAX_CALIBRATION = 4000, 2000, 4000, 20000


@dataclass(frozen=True)
class Split:
    """Row indices, in random order. A row's attacked and noisy versions stay in its part."""

    training: Array
    """Trains the heads."""
    tuning: Array
    """Puts the heads on one scale."""
    calibration: Array
    """Sets the threshold."""
    held_out: Array
    """Shapes nothing. The report is measured on it."""


def split_rows(row_digests: Array, fpr: float, rng: np.random.Generator) -> Split:
    """Copies of a row count once, since one in training would flatter one held out."""
    rows = rng.permutation(distinct_rows(row_digests))
    needed = max(ceil(rows_needed(fpr) / _CALIBRATION), MIN_ROWS)
    if len(rows) < needed:
        supported = ceil(1e5 / max(int(_CALIBRATION * len(rows)) - 1, 1)) / 1e5
        higher = f", or use --fpr {supported:g} or higher" if len(rows) >= MIN_ROWS else ""
        raise InputError(
            f"too few rows: a false-alarm rate of {fpr:g} needs at least {needed} distinct rows, "
            f"and the data has {len(rows)}; give more clean rows{higher}"
        )
    sizes = [
        min(ceil(_CALIBRATION * len(rows)), max(_MAX_CALIBRATION, 50 * rows_needed(fpr))),
        min(round(_HELD_OUT * len(rows)), _MAX_HELD_OUT),
        min(round(_TUNING * len(rows)), _MAX_TUNING),
    ]
    calibration, held_out, tuning, rest = np.split(rows, np.cumsum(sizes))
    return Split(rest[:_MAX_TRAINING], tuning, calibration, held_out)
