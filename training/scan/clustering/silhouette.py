"""2-means and the silhouette along a line, where both are exact and quick, and their null."""

from functools import cache

import numpy as np
from scipy import stats

from ....detector.tensors import Array
from .. import tuning

# The null is simulated, at sizes rounded to a power of `_SIZE_STEP` so that few are needed.
_DRAWS, _LARGEST_DRAW, _SIZE_STEP = 300, 4096, 1.1


def two_means(values: Array) -> float:
    """The cut that leaves the least variance on its two sides."""
    ordered, count = np.sort(values).astype(float), len(values)
    fewest = min(tuning.CLUSTER_ROWS, count // 2)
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


def null_silhouette(rows: int, tries: int) -> float:
    """The silhouette that `rows` values from one Gaussian seldom pass, in any of so many tries."""
    size = round(_SIZE_STEP ** round(np.log(rows) / np.log(_SIZE_STEP)))
    mean, deviation = _null_moments(min(size, _LARGEST_DRAW))
    deviations = float(stats.norm.isf(tuning.FALSE_SPLIT_RATE / tries))
    return min(mean + deviation * deviations, tuning.HIGHEST_NULL)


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
