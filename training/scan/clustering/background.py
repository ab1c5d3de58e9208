"""A sample of every class, which says how rows usually vary and what they usually look like."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ....detector.tensors import Array
from ..features.vectors import Features, Layout

MOST_ROWS = 12_000

# A neuron that seldom fires would otherwise make an outlier of each row that fires it.
_LEAST_DEVIATION, _FARTHEST = 0.5, 6
_LONGEST = 1.5


@dataclass(frozen=True)
class Whitening:
    """Makes the other classes' rows vary equally in all directions about their means."""

    standard: Callable[[Array], Array]
    centre: Array
    root: Array
    """Lower triangular, so that the leading columns are whitened by themselves alone."""
    radius: float = np.inf

    def __call__(self, values: Array) -> Array:
        rows = self.directions(self.standard(values) - self.centre)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        drawn_in: Array = rows * np.minimum(self.radius / np.maximum(lengths, 1e-6), 1)
        return drawn_in

    def directions(self, shifts: Array) -> Array:
        rows: Array = linalg.solve_triangular(self.root, shifts.T, lower=True, check_finite=False).T
        return rows


class Background:
    def __init__(self, sample: Features, classes: Array, layout: Layout) -> None:
        """The sample is in random order, and `classes` are those of its rows."""
        self.rows, self.classes, self.layout = sample.rows, classes, layout
        self.predicted = sample.predicted
        values = sample.values
        self._mean, self._deviation = values.mean(axis=0), values.std(axis=0)
        for block in layout.blocks:
            own = self._deviation[block]
            typical = np.median(own[own > 0]) if own.any() else 1
            self._deviation[block] = np.maximum(own, _LEAST_DEVIATION * typical)
        self._usual_look = _unit(_level(values[:, layout.content])).mean(axis=0)
        self.looks = self.looks_of(values[:, layout.content])
        self.values = self.standard(values)
        self._scatter = sum(self._scatter_of(index) for index in np.unique(classes))
        self.marks = marks = np.ascontiguousarray(self.values[:, layout.marks])
        self._marks_root = linalg.cho_factor(
            marks.T @ marks / len(marks)
            + np.eye(marks.shape[1]) * (0.1 + marks.shape[1] / len(marks))
        )

    def standard(self, values: Array, columns: slice = slice(None)) -> Array:
        scaled: Array = values[:, columns] - self._mean[columns]
        scaled /= self._deviation[columns]
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)

    def marks_of(self, values: Array) -> Array:
        return self.standard(values, self.layout.marks)

    def looks_of(self, content: Array) -> Array:
        """Unit vectors whose products say how alike rows look, whatever their brightness."""
        return _unit(_unit(_level(content)) - self._usual_look)

    def mark_direction(self, shift: Array) -> Array:
        """Weights on standardised marks that best tell rows shifted so from all the rest."""
        weights: Array = linalg.cho_solve(self._marks_root, shift).astype(np.float32)
        return weights

    def whitening(self, index: int, values: Array) -> Whitening:
        """For the class `index`, of which `values` are a sample."""
        others, width = max(int((self.classes != index).sum()), 1), values.shape[1]
        covariance = (self._scatter - self._scatter_of(index)) / others
        covariance[np.diag_indices(width)] += 0.005 + 0.1 * width / others
        root = linalg.cholesky(covariance, lower=True).astype(np.float32)
        plain = Whitening(self.standard, self.standard(values).mean(axis=0), root)
        typical = float(np.median(np.linalg.norm(plain(values[:256]), axis=1)))
        return Whitening(self.standard, plain.centre, root, max(_LONGEST * typical, 1))

    def _scatter_of(self, index: int) -> Array:
        own = self.values[self.classes == index].astype(float)
        own -= own.mean(axis=0)
        scatter: Array = own.T @ own
        return scatter


def _level(content: Array) -> Array:
    level: Array = content - content.mean(axis=1, keepdims=True)
    return level


def _unit(rows: Array) -> Array:
    unit: Array = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return unit
