"""The scores and the findings for each class, which every method returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...detector.tensors import Array
from .confirmation.evidence import NO_EVIDENCE, PoisonEvidence
from .features.vectors import RowFeatures
from .labels.check import LabelCheck
from .labels.stickers import Box

SUSPECT = 0.5
"""A row whose score is above this is a suspect."""

Status = Literal["poisoned", "doubtful", "natural split", "no split", "too small"]

MOST_POINTS = 600


@dataclass(frozen=True)
class Scatter:
    """Some of a class's rows, for the plot."""

    rows: Array
    positions: Array
    """Along the direction that splits the class."""
    nccr: Array

    @staticmethod
    def of(sample: RowFeatures, positions: Array) -> "Scatter":
        columns = (sample.rows, positions, sample.nccr)
        return Scatter(*(np.array(column[:MOST_POINTS]) for column in columns))


@dataclass(frozen=True)
class ClassFinding:
    """What was found in one class."""

    status: Status
    silhouette: float | None = None
    null: float | None = None
    """The silhouette that a split must pass."""
    evidence: PoisonEvidence = NO_EVIDENCE
    scatter: Scatter | None = None
    cleared: bool = False
    """Whether trusted rows cleared a group that would have been reported."""
    places: Mapping[int, Box] = field(default_factory=dict)
    """Where the mark lies in some of the suspects, if it is a patch."""


@dataclass(frozen=True)
class Findings:
    """What was found in the whole set."""

    scores: Array
    """For each row of the data, from 0 to 1. NaN where it has no label or cannot be read."""
    classes: dict[int, ClassFinding]
    doubts: Sequence[str] = ()
    """Why finding no poison would not show that there is none."""
    labels: LabelCheck | None = None
    """The check that lists the wrong labels."""
    by_encoder: LabelCheck | None = None
    """The encoder's check, which is also that one unless it is unreliable."""
    passes: int = 1
    """How many times the set was searched, each time without the suspects found so far."""

    @property
    def suspects(self) -> Array:
        return self.scores > SUSPECT

    @property
    def mislabelled(self) -> Array:
        """The rows that look like another class but are not suspects, worst first."""
        return self.labels.ranked(~self.suspects) if self.labels else np.zeros(0, np.intp)

    def with_status(self, status: Status) -> list[int]:
        return [index for index, finding in self.classes.items() if finding.status == status]


def score_of(beyond: Array) -> Array:
    """Scores from 0 to 1, for distances past a cut in units of about a cluster's width."""
    scores: Array = SUSPECT + SUSPECT * beyond / (1 + np.abs(beyond))
    return scores
