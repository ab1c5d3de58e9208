"""Compare rows by their appearance, which is their coarse content as a unit vector."""

from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..clustering.population import Population
from ..features.vectors import RowFeatures

MOST_LOOKED_UP = 192

_MOST_COMPARED, _MOST_PAIRED = 6000, 200


@dataclass(frozen=True)
class Lookalikes:
    """The nearest neighbours of some rows, among the population."""

    positions: Array
    same_label: Array
    """For each, whether it has the label of the row that it resembles."""
    chance: float
    """How often a row drawn at random would have it."""

    @property
    def lift(self) -> float:
        """How much more often than by chance the label is the same."""
        return float(self.same_label.mean()) / self.chance - 1


def lookalikes_of(population: Population, rows: RowFeatures, classes: Array | int) -> Lookalikes:
    classes = np.broadcast_to(classes, len(rows))[:MOST_LOOKED_UP, None]
    rows, known = rows[:MOST_LOOKED_UP], population.classes[:_MOST_COMPARED]
    appearance = population.appearance_of(rows.values[:, population.layout.content])
    similarity = appearance @ population.appearance[:_MOST_COMPARED].T
    similarity[rows.rows[:, None] == population.sample.rows[:_MOST_COMPARED]] = -np.inf
    positions = np.argpartition(-similarity, tuning.LOOKALIKES, axis=1)[:, : tuning.LOOKALIKES]
    chance = max(float((known == classes).mean()), 1 / len(known))
    return Lookalikes(positions.ravel(), (known[positions] == classes).ravel(), chance)


def foreignness(cluster: Lookalikes, rest: Lookalikes) -> float:
    """1 where a cluster resembles its class by chance alone, and 0 where it does as the rest do."""
    return 1 - cluster.lift / rest.lift if rest.lift > tuning.LEAST_LIFT else 0


def mixing(appearance: Array, others: Array) -> float:
    """The share of the rows whose nearest neighbour is among the others, and not their own."""
    mutual = appearance @ appearance.T
    np.fill_diagonal(mutual, -np.inf)
    return float(((appearance @ others.T).max(axis=1) > mutual.max(axis=1)).mean())


def realism(appearance: Array, others: Array) -> float:
    """1 if the rows come as near to the others as those do to one another, copies aside."""
    mutual = others[:_MOST_PAIRED] @ others.T
    mutual[mutual > tuning.COPY_SIMILARITY] = -1
    usual, own = (1 - np.median(pairs.max(axis=1)) for pairs in (mutual, appearance @ others.T))
    return float(usual / max(own, 1e-6))
