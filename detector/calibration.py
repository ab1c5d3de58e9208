"""Conformal calibration: a score's rank among clean rows that trained nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf, isqrt

import numpy as np

from .errors import InputError
from .graph.symbols import Symbol
from .tensors import Array

MIN_FPR = 1e-5
MAX_FPR = 0.5
_ROUNDING = 1e-4
"""Scores this close count as tied. A quantised model gives many rows the very same score, and
another batch or device must not lift one of them over the rest by rounding."""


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
    """Clean rows' scores, which turn any score into a p-value, and the rate at which to flag."""

    scores: Array
    """The clean rows' scores, ascending."""
    fpr: float
    by_class: Mapping[int, Array] = field(default_factory=dict)
    """As many for each predicted class that has a threshold of its own."""

    @staticmethod
    def of(scores: Array, fpr: float, by_class: Mapping[int, Array] | None = None) -> "Calibration":
        """Needs at least `rows_needed(fpr)` scores."""
        calibration = Calibration(np.sort(scores), float(fpr), by_class or {})
        # If this many clean rows tie at the worst score, even that score passes.
        if calibration.p_values(np.array([inf]))[0] > fpr:
            raise InputError(
                f"{np.isinf(scores).sum()} of {len(scores)} calibration rows are far out of "
                "the fitted range, or make the model return NaN, so nothing could be flagged; "
                "scale all rows alike, as at fit"
            )
        return calibration

    def p_values(self, scores: Array, index: int | None = None) -> Array:
        """The share of clean rows that score at least as high, among those of class `index`.

        Ties count against flagging, which keeps the promise for any distribution of scores.
        """
        count = len(self.scores) + 1
        return (count - np.searchsorted(self._upper_ends(index), scores)) / count

    def p_values_of(self, rows: Scored) -> Array:
        found = self.p_values(rows.scores)
        for index in self.by_class:
            found[rows.classes == index] = self.p_values(rows.scores[rows.classes == index], index)
        return found

    def p_values_in_graph(self, score: Symbol, logits: Symbol, classes: int) -> Symbol:
        """`p_values_of` as nodes, in float64 and [rows]. A score of NaN counts as infinite.

        ONNX has no binary search. The clean scores are laid out as a square, highest first, and a
        score is compared with the end of each line and then with the line that it falls in.
        """
        groups, count = [None, *self.by_class], len(self.scores)
        side = isqrt(count) + 1
        square, p_values = np.full((2, len(groups), side * side), -inf)
        for number, index in enumerate(groups):
            finite = (clean := self._upper_ends(index))[np.isfinite(clean)][::-1]
            square[number, : len(finite)] = finite
            p_values[number] = (1 + count - len(finite) + np.arange(side * side)) / (count + 1)

        def higher(scores: Symbol | Array) -> Symbol:
            return (score < scores).cast("int64").apply("ReduceSum", axes=[1], keepdims=0)

        ends = square[:, side - 1 :: side]
        if self.by_class:
            group_of = np.array([groups.index(c) if c in groups else 0 for c in range(classes)])
            group = logits.argmax().lookup(group_of)
            line = higher(group.lookup(ends)) + group * np.array(side)
        else:
            line = higher(ends)
        place = line * np.array(side) + higher(line.lookup(square.reshape(-1, side)))
        return place.lookup(Symbol.constant(p_values.ravel()))

    def flags(self, rows: Scored) -> Array:
        return self.p_values_of(rows) <= self.fpr

    def threshold(self, index: int | None = None) -> float:
        """A row of this class is flagged if it scores higher."""
        return float(self._upper_ends(index)[-self.rank])

    def comparable(self, rows: Scored) -> Array:
        """The scores, moved so that each class has the shared threshold."""
        scores = rows.scores.copy()
        for index in self.by_class:
            scores[rows.classes == index] += self.threshold() - self.threshold(index)
        return scores

    @property
    def rank(self) -> int:
        """The threshold is the `rank`-th highest calibration score."""
        count = len(self.scores) + 1
        return int(np.count_nonzero(np.arange(1, count) / count <= self.fpr))

    def _upper_ends(self, index: int | None) -> Array:
        """The highest score that ties with each clean one."""
        own = self.scores if index is None else self.by_class.get(index, self.scores)
        ends: Array = own + _ROUNDING * np.maximum(np.abs(own), 1)
        return ends
