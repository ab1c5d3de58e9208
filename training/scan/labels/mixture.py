"""Tell a class's poison from its other rows, by how foreign and how marked each row is."""

import numpy as np
from scipy import special, stats

from ....detector.tensors import Array

_EDGES = np.array([0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.3])
"""Of the bins of foreignness."""
_POISON_BINS = 0.9 * np.diff(_EDGES, prepend=0, append=1) + 0.1 / (len(_EDGES) + 1)
"""Poison's foreignness is about uniform. A trigger makes a few rows look like their label."""
_PRIOR_ROWS, _DEGREES, _STEPS = 50, 6, 30


def poison_log_odds(foreignness: Array, positions: Array, marked: Array, usual: Array) -> Array:
    """For each of a class's rows, from a mixture of poison and clean rows that is fitted by EM.

    `positions` are the rows' along the mark, and `marked` those of rows that are known to carry it.
    `usual` is the foreignness of the other classes' rows. Both kinds of evidence count: a faint
    mark is enough on a plainly foreign row, and a plain mark on a row that looks like its label.
    """
    bins, count = np.searchsorted(_EDGES, foreignness), len(_POISON_BINS)
    prior = np.bincount(np.searchsorted(_EDGES, usual), minlength=count) + 0.5
    prior *= _PRIOR_ROWS / prior.sum()
    low, centre, high = np.quantile(marked, (0.25, 0.5, 0.75))
    spread = max((high - low) / 1.35, centre / 8, 1)
    capped = np.clip(positions, 0, centre)
    by_mark = stats.t.logpdf(capped, _DEGREES, centre, spread) - stats.t.logpdf(capped, _DEGREES)
    chance = (positions > centre / 2) * (foreignness > _EDGES[2]) * 1.0
    for _ in range(_STEPS):
        clean_bins = np.bincount(bins, 1 - chance, count) + prior
        share = (chance.sum() + 0.1) / (len(chance) + 0.2)
        by_content = np.log(_POISON_BINS * clean_bins.sum() / clean_bins)[bins]
        log_odds: Array = special.logit(share) + by_content + by_mark
        chance = special.expit(log_odds)
    return log_odds
