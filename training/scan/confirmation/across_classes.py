"""The `same mark` test: look for one mark in the rows of all classes at once.

A trigger that is in every class, as in an all-to-all backdoor, passes for ordinary variation, and
splits few of them or none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..clustering.population import Population
from ..clustering.silhouette import silhouette, two_means
from ..clustering.splitting import principal_starts
from ..features.vectors import RowFeatures
from ..findings import score_of
from .evidence import PoisonEvidence
from .lookalikes import Lookalikes, foreignness, lookalikes_of
from .marks import gap

_MOST_COMPARED = 2000


@dataclass(frozen=True)
class MarkDetector:
    """A direction in the rows' marks, and a cut along it that parts marked rows from the rest."""

    population: Population
    weights: Array
    cut: float
    spread: float
    marked: Array
    """Which of the population's rows carry the mark."""
    distance: float
    """From those to the others, in deviations."""

    def positions(self, rows: RowFeatures) -> Array:
        positions: Array = self.population.marks_of(rows) @ self.weights
        return positions

    def score(self, rows: RowFeatures) -> Array:
        return score_of((self.positions(rows) - self.cut) / self.spread)


ConfirmedMark = tuple[MarkDetector, PoisonEvidence]


def mark_of_suspects(population: Population, suspects: Array) -> ConfirmedMark | None:
    """The mark of the population's rows `suspects`, if it is on poison in further classes."""
    if not (mark := _converged(population, suspects)):
        return None
    marked = mark.marked
    new = marked & ~np.isin(population.classes, population.classes[suspects])
    if marked[suspects].mean() < tuning.SUSPECTS_MARKED or new.sum() < tuning.MARKED_ROWS:
        return None
    # Some attacks also put the mark on rows that keep their labels, as decoys.
    foreign = foreignness(*_lookalikes(population, new, ~marked)) / tuning.KNOWN_MARK_FOREIGNNESS
    return _confirmed(mark, "the mark that was confirmed in another class", foreign)


def widespread_mark(population: Population) -> ConfirmedMark | None:
    """A mark that is on poison in several classes, for a set in which no class was confirmed."""
    sides = (start > two_means(start) for start in _starts(population))
    marks = (_converged(population, ~side if side.mean() > 0.5 else side) for side in sides)
    for mark in sorted(filter(None, marks), key=lambda mark: -mark.distance):
        marked, fewest = mark.marked, tuning.WIDESPREAD_CLASSES
        classes = int((np.bincount(population.classes[marked]) >= tuning.CLUSTER_ROWS).sum())
        if classes < fewest or marked.sum() < fewest * tuning.MARKED_ROWS:
            continue
        own, usual = _lookalikes(population, marked, ~marked)
        if marked[own.positions].mean() > tuning.WIDESPREAD_MARKED_LOOKALIKES:
            continue
        foreign = foreignness(own, usual) / tuning.WIDESPREAD_FOREIGNNESS
        if found := _confirmed(mark, f"a mark that is found in {classes:,} classes", foreign):
            return found
    return None


def _confirmed(mark: MarkDetector, what: str, foreign: float) -> ConfirmedMark | None:
    strength = min(mark.distance / tuning.SAME_MARK_DISTANCE, foreign)
    account = (
        f"They carry {what}, {mark.distance:.1f} deviations from the unmarked rows, and they "
        "do not look like their labels."
    )
    evidence = PoisonEvidence("same mark", strength, account)
    return (mark, evidence) if strength >= tuning.CONFIRMED else None


def _starts(population: Population) -> Iterator[Array]:
    """Principal axes find a pattern that covers the row, and single columns a patch."""
    marks, layout = population.marks, population.layout
    for part in (marks, marks[:, layout.grain.start - layout.marks.start :]):
        yield from principal_starts(part, tuning.AXES)
    apart = [silhouette(column, column > two_means(column)) for column in marks[:_MOST_COMPARED].T]
    yield from marks.T[np.argsort(apart)[-4:]]
    # Poison is commoner among the rows whose closest lookalike has another label.
    looks, classes = population.appearance[:_MOST_COMPARED], population.classes[:_MOST_COMPARED]
    similarity = looks @ looks.T
    np.fill_diagonal(similarity, -np.inf)
    odd = (classes[similarity.argmax(axis=1)] != classes).astype(np.float32)
    yield marks @ population.mark_direction((odd - odd.mean()) @ marks[:_MOST_COMPARED])


def _converged(population: Population, marked: Array) -> MarkDetector | None:
    """Alternate between the direction and 2-means along it. None unless the sides lie far apart."""
    marks = population.marks
    if marked.sum() < tuning.MARKED_ROWS:
        return None
    for _ in range(tuning.TWO_MEANS_STEPS):
        shift = marks[marked].mean(axis=0) - marks[~marked].mean(axis=0)
        positions = marks @ (weights := population.mark_direction(shift))
        before, marked = marked, positions > (cut := two_means(positions))
        if not tuning.MARKED_ROWS <= marked.sum() < len(marked) / 2:
            return None
        if (before == marked).all():
            break
    if (distance := gap(positions[marked], positions[~marked])) < tuning.SAME_MARK_DISTANCE:
        return None
    return MarkDetector(population, weights, cut, float(positions.std()), marked, distance)


def _lookalikes(population: Population, *groups: Array) -> Iterator[Lookalikes]:
    for rows in groups:
        yield lookalikes_of(population, population.sample[rows], population.classes[rows])
