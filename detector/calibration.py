"""Conformal calibration: a score's rank among clean rows that trained nothing."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, inf

import numpy as np

from .errors import InputError
from .tensors import Array

MIN_FPR = 1e-5
MAX_FPR = 0.5


def rows_needed(fpr: float) -> int:
    """The fewest calibration rows with which anything can be flagged at this rate."""
    if not MIN_FPR <= fpr <= MAX_FPR:
        raise InputError(
            f"the false-alarm rate must be from {MIN_FPR:.5f} to {MAX_FPR}, not {fpr:g}; "
            "it is a share, so 1% is 0.01"
        )
    return ceil(1 / fpr)


@dataclass(frozen=True)
class Calibration:
    scores: Array
    """The clean rows' scores, ascending."""
    fpr: float

    @staticmethod
    def of(scores: Sequence[float], fpr: float) -> "Calibration":
        """Needs at least `rows_needed(fpr)` scores."""
        calibration = Calibration(np.sort(scores), float(fpr))
        # If this many clean rows tie at the worst score, even that score passes.
        if calibration.p_values([inf])[0] > fpr:
            raise InputError(
                f"{scores.count(inf)} of {len(scores)} calibration rows are far out of "
                "the fitted range, or make the model return NaN, so nothing could be flagged; "
                "scale all rows alike, as at fit"
            )
        return calibration

    def p_values(self, scores: Sequence[float]) -> Array:
        """Ties count against flagging, which keeps the promise for any score distribution."""
        count = len(self.scores) + 1
        return np.array([(count - bisect_left(self._ranked, score)) / count for score in scores])

    @cached_property
    def _ranked(self) -> list[float]:
        return list(self.scores.tolist())

    @property
    def rank(self) -> int:
        """The threshold is the `rank`-th highest calibration score."""
        count = len(self.scores) + 1
        return int(np.count_nonzero(np.arange(1, count) / count <= self.fpr))
