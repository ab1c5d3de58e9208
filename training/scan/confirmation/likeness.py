"""Tests of a cluster that need no model: what its rows look like, and what mark they share."""

from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array
from ..clustering.background import Background
from ..features.vectors import Features
from .evidence import NONE, Evidence

FEWEST_ROWS = 20
"""A few frames of one scene share a mark too."""
PLAIN_MARK = 4.5
"""In deviations from the rows that lack it."""

_NEIGHBOURS, _MOST_ASKED, _MOST_COMPARED = 5, 192, 6000
_STEPS = 3


@dataclass(frozen=True)
class Neighbours:
    """The background's rows that look most like some rows."""

    places: Array
    alike: Array
    """For each, whether it has the label of the row that it resembles."""
    chance: float

    @property
    def lift(self) -> float:
        """How much more often than by chance the label is the same."""
        return float(self.alike.mean()) / self.chance - 1


def neighbours_of(background: Background, rows: Features, classes: Array | int) -> Neighbours:
    classes = np.broadcast_to(classes, len(rows))[:_MOST_ASKED]
    rows, known = rows[:_MOST_ASKED], background.classes[:_MOST_COMPARED]
    looks = background.looks_of(rows.values[:, background.layout.content])
    likeness = looks @ background.looks[:_MOST_COMPARED].T
    likeness[rows.rows[:, None] == background.rows[:_MOST_COMPARED]] = -np.inf
    places = np.argpartition(-likeness, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
    chance = max(float((known == classes[:, None]).mean()), 1 / len(known))
    return Neighbours(places.ravel(), (known[places] == classes[:, None]).ravel(), chance)


def foreignness(cluster: Neighbours, rest: Neighbours) -> float:
    """1 where a cluster resembles its class by chance alone, and 0 where it does as the rest do."""
    return 1 - cluster.lift / rest.lift if rest.lift > 0.1 else 0


def foreign_and_marked(
    background: Background, index: int, cluster: Features, rest: Features
) -> Evidence:
    """Rows with a wrong label look like another class too, but then like it in every way."""
    own, usual = (neighbours_of(background, rows, index) for rows in (cluster, rest))
    if (foreign := foreignness(own, usual)) < 0.4 or (~own.alike).sum() < FEWEST_ROWS:
        return NONE
    marks, unmarked = (background.marks_of(rows.values) for rows in (cluster, rest[:_MOST_ASKED]))
    lookalikes = background.marks[own.places[~own.alike]]
    shared = native = 0.0
    for half in (0, 1):
        weights = background.mark_direction(marks[half::2].mean(axis=0) - lookalikes.mean(axis=0))
        held_out, alike = marks[1 - half :: 2] @ weights, lookalikes @ weights
        shared += float((alike > np.quantile(held_out, 0.25)).mean()) / 2
        # What the rest of the class has too is the class's own look, and no mark.
        low, middle, high = (float(np.median(at)) for at in (alike, unmarked @ weights, held_out))
        native += (middle - low) / max(high - low, 1e-9) / 2
    return Evidence(
        "foreign",
        min(foreign / 0.8, 1.5 - shared / 0.3, 1.7 - native, len(cluster) / FEWEST_ROWS),
        f"They look like other classes: {own.alike.mean():.0%} of the rows most like them have "
        f"this label, where chance gives {own.chance:.0%} and the rest of the class "
        f"{usual.alike.mean():.0%}. And they share a mark that {1 - shared:.0%} of their "
        "lookalikes in other classes lack.",
    )


def mark_distance(background: Background, index: int, cluster: Features, rest: Features) -> float:
    """In deviations, from the rest of the class or the other classes, whichever is nearer.
    It is 0 if either side has too few rows to tell."""
    if min(len(cluster), len(rest)) < FEWEST_ROWS:
        return 0
    marks, unmarked = (background.marks_of(rows.values) for rows in (cluster, rest))
    weights = background.mark_direction(marks[::2].mean(axis=0) - unmarked[::2].mean(axis=0))
    others = (background.marks @ weights)[background.classes != index]
    return min(gap(marks[1::2] @ weights, far) for far in (unmarked[1::2] @ weights, others))


def with_the_mark(
    background: Background, index: int, rows: Features, members: Array
) -> tuple[Array, float]:
    """The class's rows that have what sets a cluster apart from the other classes, and by how many
    deviations. That sheds the clean rows in a cluster, and gathers poison from outside it."""
    marks = background.marks_of(rows.values)
    others = background.marks[background.classes != index][:_MOST_COMPARED]
    for _ in range(_STEPS):
        weights = background.mark_direction(marks[members].mean(axis=0) - others.mean(axis=0))
        places, unmarked = marks @ weights, others @ weights
        members = places > (np.median(places[members]) + np.median(unmarked)) / 2
        if not members.any():
            return members, 0
    return members, gap(places[members], unmarked)


def gap(upper: Array, lower: Array) -> float:
    return float((np.median(upper) - np.median(lower)) / ((upper.std() + lower.std()) / 2 + 1e-9))
