"""The directions in which harmless rows vary most."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ....detector.tensors import Array


@dataclass(frozen=True)
class PrincipalAxes:
    """The principal axes of standardised rows."""

    mean: Array
    deviation: Array
    axes: Array
    """[axes, width], of unit length."""
    variances: Array
    remainder: float
    """The mean variance across them."""

    @staticmethod
    def of(rows: Array, most: int) -> "PrincipalAxes":
        mean, deviation = rows.mean(axis=0), rows.std(axis=0)
        deviation = np.maximum(deviation, max(0.1 * float(np.median(deviation)), 1e-3))
        standard = (rows - mean) / deviation
        count = min(most, *rows.shape)
        _, singular, axes = randomized_svd(standard, count, n_iter=2, random_state=0)
        variances = singular**2 / len(rows)
        left = float(standard.var(axis=0).sum() - variances.sum())
        return PrincipalAxes(
            mean, deviation, axes, variances, max(left, 0) / max(len(mean) - count, 1)
        )
