"""2-means and the silhouette along a line, where both are exact and quick, and their null."""

from functools import cache

import numpy as np
from scipy import stats

from ....detector.tensors import Array

FEWEST = 4
"""Rows on either side of a cut."""
LEVEL = 0.05
"""How often a set whose classes are each one cluster has a split that passes the gate."""

_DRAWS, _LARGEST_DRAW = 300, 4096


def two_means(values: Array, fewest: int = FEWEST) -> float:
    """The cut that leaves the least variance."""
    ordered, count = np.sort(values).astype(float), len(values)
    fewest = min(fewest, count // 2)
    below, sums = np.arange(1, count), np.cumsum(ordered)
    gaps = (sums[-1] - sums[:-1]) / (count - below) - sums[:-1] / below
    best = fewest + int((below * (count - below) * gaps**2)[fewest - 1 : count - fewest].argmax())
    return float(ordered[best - 1 : best + 1].mean())


def silhouette(values: Array, upper: Array) -> float:
    """The mean silhouette coefficient of two clusters, or 0 if one has under two rows."""
    sides = values[upper].astype(float), values[~upper].astype(float)
    if min(map(len, sides)) < 2:
        return 0
    scores = []
    for own, other in (sides, sides[::-1]):
        near = _summed_distances(own, own) / (len(own) - 1)
        far = _summed_distances(own, other) / len(other)
        scores.append((far - near) / np.maximum(np.maximum(near, far), 1e-12))
    return float(np.concatenate(scores).mean())


def null_silhouette(rows: int, tests: int) -> float:
    """What `rows` values from one cluster exceed in any of `tests` tries, at the rate `LEVEL`."""
    mean, deviation = _null_moments(
        min(round(1.1 ** round(np.log(rows) / np.log(1.1))), _LARGEST_DRAW)
    )
    return min(mean + deviation * float(stats.norm.isf(LEVEL / tests)), 0.95)


@cache
def _null_moments(rows: int) -> tuple[float, float]:
    draws = np.random.default_rng(rows).standard_normal((_DRAWS, rows))
    scores = [silhouette(draw, draw > two_means(draw)) for draw in draws]
    return float(np.mean(scores)), float(np.std(scores))


def _summed_distances(points: Array, others: Array) -> Array:
    ordered = np.sort(others)
    sums, below = np.append(0, np.cumsum(ordered)), np.searchsorted(ordered, points)
    summed: Array = points * (2 * below - len(ordered)) + sums[-1] - 2 * sums[below]
    return summed
