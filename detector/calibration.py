"""Conformal calibration: a score's rank among clean rows that trained nothing."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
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
class Scored:
    """Some rows' scores, and the class that the model gives each."""

    scores: Array
    classes: Array

    @staticmethod
    def join(parts: Sequence["Scored"]) -> "Scored":
        return Scored(
            np.concatenate([np.zeros(0), *(part.scores for part in parts)]),
            np.concatenate([np.zeros(0, np.int64), *(part.classes for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array) -> "Scored":
        return Scored(self.scores[rows], self.classes[rows])

    def finite_in(self, index: int) -> Array:
        """The scores of one class's rows, without those that are out of range."""
        scores: Array = self.scores[(self.classes == index) & np.isfinite(self.scores)]
        return scores


@dataclass(frozen=True)
class Calibration:
    scores: Array
    """The clean rows' scores, ascending."""
    fpr: float
    by_class: Mapping[int, Array] = field(default_factory=dict)
    """As many for each predicted class that has a threshold of its own."""

    @staticmethod
    def of(
        scores: Sequence[float], fpr: float, by_class: Mapping[int, Array] | None = None
    ) -> "Calibration":
        """Needs at least `rows_needed(fpr)` scores."""
        calibration = Calibration(np.sort(scores), float(fpr), by_class or {})
        # If this many clean rows tie at the worst score, even that score passes.
        if calibration.p_values([inf])[0] > fpr:
            raise InputError(
                f"{scores.count(inf)} of {len(scores)} calibration rows are far out of "
                "the fitted range, or make the model return NaN, so nothing could be flagged; "
                "scale all rows alike, as at fit"
            )
        return calibration

    def p_values(self, scores: Sequence[float], classes: Sequence[int] | None = None) -> Array:
        """Ties count against flagging, which keeps the promise for any score distribution.

        Without the rows' predicted `classes`, all are ranked among the shared scores.
        """
        count, (shared, own) = len(self.scores) + 1, self._ranked
        ranked = repeat(shared) if classes is None else (own.get(c, shared) for c in classes)
        return np.array([(count - below) / count for below in map(bisect_left, ranked, scores)])

    def p_values_of(self, rows: Scored) -> Array:
        return self.p_values(rows.scores.tolist(), rows.classes.tolist())

    def flags(self, rows: Scored) -> Array:
        return self.p_values_of(rows) <= self.fpr

    def threshold(self, index: int | None = None) -> float:
        """A row of this class is flagged if it scores higher."""
        own = self.scores if index is None else self.by_class.get(index, self.scores)
        return float(own[-self.rank])

    def comparable(self, rows: Scored) -> Array:
        """The scores, moved so that each class has the shared threshold."""
        scores = rows.scores.copy()
        for index in self.by_class:
            scores[rows.classes == index] += self.threshold() - self.threshold(index)
        return scores

    @cached_property
    def _ranked(self) -> tuple[list[float], dict[int, list[float]]]:
        return self.scores.tolist(), {index: own.tolist() for index, own in self.by_class.items()}

    @property
    def rank(self) -> int:
        """The threshold is the `rank`-th highest calibration score."""
        count = len(self.scores) + 1
        return int(np.count_nonzero(np.arange(1, count) / count <= self.fpr))
