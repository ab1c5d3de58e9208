"""A sample of every class, which says how rows usually vary and what they usually look like."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ....detector.tensors import Array
from .. import tuning
from ..features.vectors import Layout, RowFeatures

MOST_ROWS = 12_000


class Population:
    """A sample of all the classes, with which a class or a cluster is compared."""

    def __init__(self, sample: RowFeatures, classes: Array, layout: Layout) -> None:
        """The sample is in random order, and `classes` are those of its rows."""
        self.sample, self.classes, self.layout = sample, classes, layout
        values = sample.values
        self._mean, self._deviation = values.mean(axis=0), values.std(axis=0)
        for block in layout.blocks:
            own = self._deviation[block]
            typical = np.median(own[own > 0]) if own.any() else 1
            self._deviation[block] = np.maximum(own, tuning.LEAST_DEVIATION * typical)
        self._mean_appearance = _normalised(values[:, layout.content]).mean(axis=0)
        self.appearance = self.appearance_of(values[:, layout.content])
        self._values = self._standardised(values)
        self._scatter = sum(self._scatter_of(index) for index in np.unique(classes))
        self.marks = marks = np.ascontiguousarray(self._values[:, layout.marks])
        count, width = marks.shape
        ridge = np.eye(width) * (tuning.MARK_RIDGE + width / count)
        self._marks_factor = linalg.cho_factor(marks.T @ marks / count + ridge)

    def marks_of(self, rows: RowFeatures) -> Array:
        """The standardised features that a trigger tends to change, such as fine texture."""
        return self._standardised(rows.values, self.layout.marks)

    def appearance_of(self, content: Array) -> Array:
        """Unit vectors whose dot products say how alike rows look, whatever their brightness."""
        return unit_length(_normalised(content) - self._mean_appearance)

    def mark_direction(self, shift: Array) -> Array:
        """Fisher's direction: the weights that best pick out rows whose marks are shifted so."""
        weights: Array = linalg.cho_solve(self._marks_factor, shift).astype(np.float32)
        return weights

    def whitening(self, index: int, rows: RowFeatures) -> Callable[[RowFeatures], Array]:
        """A map that centres the class `index`, of which `rows` are a sample, and under which the
        other classes vary equally in all directions. What only this class has then stands out."""
        others, width = max(int((self.classes != index).sum()), 1), rows.values.shape[1]
        covariance = (self._scatter - self._scatter_of(index)) / others
        ridge = tuning.WHITENING_RIDGE + tuning.WHITENING_RIDGE_PER_COLUMN * width / others
        covariance[np.diag_indices(width)] += ridge
        # The factor is lower triangular, so the network's columns, which come first, stay unmixed.
        factor = linalg.cholesky(covariance, lower=True).astype(np.float32)
        centre = self._standardised(rows.values).mean(axis=0)

        def whiten(rows: RowFeatures, radius: float) -> Array:
            shifts = self._standardised(rows.values) - centre
            white: Array = linalg.solve_triangular(
                factor, shifts.T, lower=True, check_finite=False
            ).T
            lengths = np.linalg.norm(white, axis=1, keepdims=True)
            white *= np.minimum(radius / np.maximum(lengths, 1e-6), 1)
            return white

        typical = float(np.median(np.linalg.norm(whiten(rows[:256], np.inf), axis=1)))
        return lambda rows: whiten(rows, max(tuning.LONGEST_ROW * typical, 1))

    def _standardised(self, values: Array, columns: slice = slice(None)) -> Array:
        scaled: Array = values[:, columns] - self._mean[columns]
        scaled /= self._deviation[columns]
        return np.clip(scaled, -tuning.MOST_DEVIATIONS, tuning.MOST_DEVIATIONS, out=scaled)

    def _scatter_of(self, index: int) -> Array:
        own = self._values[self.classes == index].astype(float)
        own -= own.mean(axis=0)
        scatter: Array = own.T @ own
        return scatter


def unit_length(rows: Array) -> Array:
    unit: Array = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
    return unit


def _normalised(content: Array) -> Array:
    return unit_length(content - content.mean(axis=1, keepdims=True))
