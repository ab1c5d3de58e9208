"""What a method makes of a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...detector.tensors import Array
from .confirmation.evidence import NONE, Evidence

SUSPECT = 0.5
"""A row whose score is above this is a suspect."""
FEWEST_ROWS = 30
"""In a class that is judged."""

Status = Literal["poisoned", "doubtful", "natural split", "no split", "too small"]

MOST_POINTS = 600


@dataclass(frozen=True)
class Scatter:
    """Some of a class's rows, for the plot."""

    rows: Array
    places: Array
    """Along the direction that splits the class."""
    nccr: Array

    @staticmethod
    def of(rows: Array, places: Array, nccr: Array) -> "Scatter":
        return Scatter(*(np.array(column[:MOST_POINTS]) for column in (rows, places, nccr)))


@dataclass(frozen=True)
class ClassFinding:
    status: Status
    silhouette: float | None = None
    null: float | None = None
    """The silhouette that a split must pass."""
    evidence: Evidence = NONE
    scatter: Scatter | None = None
    vouched: bool = False
    """Whether trusted rows cleared a group that would have been reported."""


@dataclass(frozen=True)
class Findings:
    scores: Array
    """For each row of the data, from 0 to 1. NaN where it has no label or cannot be read."""
    classes: dict[int, ClassFinding]
    doubts: Sequence[str] = ()
    """Why finding no poison would not show that there is none."""

    @property
    def suspects(self) -> Array:
        return self.scores > SUSPECT

    def with_status(self, status: Status) -> list[int]:
        return [index for index, finding in self.classes.items() if finding.status == status]


def score_of(beyond: Array) -> Array:
    """From distances past a cut, in a unit that is about the width of a cluster."""
    scores: Array = SUSPECT + SUSPECT * beyond / (1 + np.abs(beyond))
    return scores
