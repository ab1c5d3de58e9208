"""Look in the other classes for a mark that was confirmed in some.

A trigger that is in every class, as in an all-to-all backdoor, passes for ordinary variation, and
splits only a few of them.
"""

from dataclasses import dataclass

import numpy as np

from ...detector.tensors import Array
from .background import Background
from .evidence import Evidence
from .features import Features
from .findings import score_of
from .likeness import FEWEST_ROWS, foreignness, gap, neighbours_of
from .silhouette import two_means

_STEPS, _LEAST_GAP = 4, 5


@dataclass(frozen=True)
class Mark:
    background: Background
    weights: Array
    cut: float
    spread: float
    evidence: Evidence

    def places(self, rows: Features) -> Array:
        places: Array = self.background.marks_of(rows.values) @ self.weights
        return places

    def score(self, rows: Features) -> Array:
        return score_of((self.places(rows) - self.cut) / self.spread)


def shared_mark(background: Background, sample: Features, suspects: Array) -> Mark | None:
    """`sample` is the background's. `suspects` marks those of its rows that were confirmed."""
    marks, marked = background.marks, suspects
    if suspects.sum() < FEWEST_ROWS:
        return None
    for _ in range(_STEPS):
        weights = background.mark_direction(
            marks[marked].mean(axis=0) - marks[~marked].mean(axis=0)
        )
        places = marks @ weights
        marked = places > (cut := two_means(places))
        if not FEWEST_ROWS <= marked.sum() < len(marked) / 2:
            return None
    elsewhere = ~np.isin(background.classes, background.classes[suspects])
    distance, new = gap(places[marked], places[~marked]), marked & elsewhere
    if distance < _LEAST_GAP or marked[suspects].mean() < 0.8 or new.sum() < FEWEST_ROWS:
        return None
    # Some attacks put the mark on rows that keep their labels, as decoys.
    own, usual = (
        neighbours_of(background, sample[rows], background.classes[rows]) for rows in (new, ~marked)
    )
    if (foreign := foreignness(own, usual)) < 0.5:
        return None
    evidence = Evidence(
        "same mark",
        min(distance / _LEAST_GAP, foreign / 0.5),
        f"They carry the mark that was confirmed in another class, {distance:.1f} deviations from "
        "the unmarked rows, and they do not look like their labels.",
    )
    return Mark(background, weights, cut, float(places.std()), evidence)
