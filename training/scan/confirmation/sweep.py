"""Look for one mark across the classes.

A trigger that is in every class, as in an all-to-all backdoor, passes for ordinary variation, and
splits few of them or none.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ....detector.tensors import Array
from ..clustering.background import Background
from ..clustering.silhouette import FEWEST, silhouette, two_means
from ..clustering.splitting import starts_of
from ..features.vectors import Features
from ..findings import score_of
from .evidence import NONE, Evidence
from .likeness import FEWEST_ROWS, Neighbours, foreignness, gap, neighbours_of

_STEPS, _COLD_STEPS, _LEAST_GAP = 4, 10, 5
_AXES, _COLUMNS, _MOST_SCORED = 3, 4, 2000
_FEWEST_CLASSES = 3


@dataclass(frozen=True)
class Mark:
    background: Background
    weights: Array
    cut: float
    spread: float
    marked: Array
    """Which of the background's rows carry it."""
    distance: float
    """From those to the others, in deviations."""
    evidence: Evidence = NONE

    def confirmed(self, what: str, foreign: float) -> "Mark":
        """`foreign` is 1 where the rows are just foreign enough."""
        account = (
            f"They carry {what}, {self.distance:.1f} deviations from the unmarked rows, and they "
            "do not look like their labels."
        )
        strength = min(self.distance / _LEAST_GAP, foreign)
        return replace(self, evidence=Evidence("same mark", strength, account))

    def places(self, rows: Features) -> Array:
        places: Array = self.background.marks_of(rows.values) @ self.weights
        return places

    def score(self, rows: Features) -> Array:
        return score_of((self.places(rows) - self.cut) / self.spread)


def shared_mark(background: Background, sample: Features, suspects: Array) -> Mark | None:
    """`sample` is the background's. `suspects` marks those of its rows that were confirmed."""
    if not (mark := _settled(background, suspects, _STEPS)):
        return None
    marked = mark.marked
    new = marked & ~np.isin(background.classes, background.classes[suspects])
    if marked[suspects].mean() < 0.8 or new.sum() < FEWEST_ROWS:
        return None
    # Some attacks put the mark on rows that keep their labels, as decoys.
    if (foreign := foreignness(*_neighbours(background, sample, new, ~marked))) < 0.5:
        return None
    return mark.confirmed("the mark that was confirmed in another class", foreign / 0.5)


def widespread_mark(background: Background, sample: Features) -> Mark | None:
    """For a set in which no class was confirmed: split the rows of all classes at once."""
    starts = (start > two_means(start) for start in _starts(background))
    smaller = (~side if side.mean() > 0.5 else side for side in starts)
    found = filter(None, (_settled(background, side, _COLD_STEPS) for side in smaller))
    for mark in sorted(found, key=lambda mark: -mark.distance):
        marked = mark.marked
        classes = int((np.bincount(background.classes[marked]) >= FEWEST).sum())
        if classes < _FEWEST_CLASSES or marked.sum() < _FEWEST_CLASSES * FEWEST_ROWS:
            continue
        own, usual = _neighbours(background, sample, marked, ~marked)
        # Rows with a frame or a plain backdrop resemble one another, whatever their labels.
        if marked[own.places].mean() > 0.4 or (foreign := foreignness(own, usual)) < 0.7:
            continue
        return mark.confirmed(f"a mark that is found in {classes:,} classes", foreign / 0.7)
    return None


def _starts(background: Background) -> Iterator[Array]:
    """Main axes find a pattern that covers the row, and single columns a patch."""
    marks = background.marks
    for part in (marks, marks[:, background.layout.grain.start - background.layout.marks.start :]):
        yield from starts_of(part, _AXES)
    apart = [silhouette(column, column > two_means(column)) for column in marks[:_MOST_SCORED].T]
    yield from marks.T[np.argsort(apart)[-_COLUMNS:]]
    # Poison is commoner among the rows whose closest lookalike has another label.
    looks, classes = background.looks[:_MOST_SCORED], background.classes[:_MOST_SCORED]
    likeness = looks @ looks.T
    np.fill_diagonal(likeness, -np.inf)
    odd = (classes[likeness.argmax(axis=1)] != classes).astype(np.float32)
    yield marks @ background.mark_direction((odd - odd.mean()) @ marks[:_MOST_SCORED])


def _settled(background: Background, marked: Array, steps: int) -> Mark | None:
    """Alternate between the direction and 2-means along it. None unless the sides lie far apart."""
    marks = background.marks
    if marked.sum() < FEWEST_ROWS:
        return None
    for _ in range(steps):
        shift = marks[marked].mean(axis=0) - marks[~marked].mean(axis=0)
        places = marks @ (weights := background.mark_direction(shift))
        before, marked = marked, places > (cut := two_means(places))
        if not FEWEST_ROWS <= marked.sum() < len(marked) / 2:
            return None
        if (before == marked).all():
            break
    if (distance := gap(places[marked], places[~marked])) < _LEAST_GAP:
        return None
    return Mark(background, weights, cut, float(places.std()), marked, distance)


def _neighbours(background: Background, sample: Features, *groups: Array) -> list[Neighbours]:
    return [neighbours_of(background, sample[rows], background.classes[rows]) for rows in groups]
