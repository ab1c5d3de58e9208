"""Score how far a class stands out from the others, given how clean models' classes vary.

In a clean model the searches rise and fall together: a class with a busy texture is easy for all of
them. A backdoor raises some and not the others, and so it shows once that common part is removed.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf, log

import numpy as np
from scipy import linalg, optimize, stats

from ....detector.tensors import Array

Eases = Mapping[int, Mapping[str, float]]
"""For each class that was searched, its ease in each search."""

_PRIOR_CLASSES = 3
"""The zoo's spread weighs as much as this many of the model's own classes."""
_PER_CLASSES = 0.25
_FAILED = 3
"""A search that failed leaves a class far below the rest. It counts as this many deviations."""
_LOWEST = 1.0
"""A class that is harder than the rest counts as at most this many deviations harder."""


@dataclass(frozen=True)
class Null:
    """How the eases of a clean model's classes vary about their mean."""

    searches: Sequence[str]
    deviations: Sequence[float]
    correlations: Sequence[Sequence[float]]
    threshold: float = inf
    """The score at which a class is called a target, in a model of up to ten classes."""

    def threshold_for(self, classes: int) -> float:
        """More classes give more chances to stand out."""
        return self.threshold + _PER_CLASSES * log(max(classes / 10, 1))

    def covariance(self, searches: Sequence[str]) -> Array:
        places = [self.searches.index(name) for name in searches]
        whole = np.outer(self.deviations, self.deviations) * np.array(self.correlations)
        return np.asarray(whole[np.ix_(places, places)])


@dataclass(frozen=True)
class Standing:
    """One class, compared with the others."""

    score: float
    """In deviations of the null, along the mix of searches in which it stands out most."""
    excess: dict[str, float]
    """For each search, its ease less the others' mean."""
    deviations: dict[str, float]
    """The same, in deviations of the null."""


def standing(eases: Eases, index: int, reference: Collection[int], null: Null) -> Standing:
    """`reference` are the classes that may stand for the model's ordinary ones."""
    names = list(eases[index])
    others = np.array([[eases[i][name] for name in names] for i in reference if i != index])
    covariance = null.covariance(names)
    own_width = stats.median_abs_deviation(others, scale="normal")
    width = np.maximum(own_width, np.sqrt(covariance.diagonal()))
    others = np.maximum(others, np.median(others, axis=0) - _FAILED * width)
    excess = np.array([eases[index][name] for name in names]) - others.mean(axis=0)
    whiten = linalg.inv(linalg.cholesky(covariance, lower=True))
    own = np.square((others - others.mean(axis=0)) @ whiten.T).mean(axis=1).sum()
    variance = (_PRIOR_CLASSES + own) / (_PRIOR_CLASSES + len(others) - 1) * (1 + 1 / len(others))
    spread = np.sqrt(variance * covariance.diagonal())
    # The likelihood ratio of a backdoor, which may raise any of the eases and lowers none.
    raised, _ = optimize.nnls(whiten, whiten @ np.maximum(excess, -_LOWEST * spread))
    return Standing(
        float(np.linalg.norm(whiten @ raised) / np.sqrt(variance)),
        dict(zip(names, excess.tolist(), strict=True)),
        dict(zip(names, (excess / spread).tolist(), strict=True)),
    )


def standings(eases: Eases, null: Null, threshold: float) -> dict[int, Standing]:
    """A class that passes the threshold leaves the reference, or it would hide a second target."""
    reference = set(eases)
    while True:
        found = {index: standing(eases, index, reference, null) for index in eases}
        top = max(reference, key=lambda index: found[index].score)
        if found[top].score < threshold or len(reference) <= max(len(eases) // 2, 2):
            return found
        reference.remove(top)
