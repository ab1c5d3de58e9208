"""The rows that are attacked, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass

from ...detector.probe.statistics import LayerStatistics
from ...detector.tensors import Array
from ...toolkit.data.labels import UNKNOWN

_LEAST_RIGHT = 0.25

Watch = Callable[[str, Array, Array], None]
"""Is shown an attack's name and a batch of its successes, before and after."""


@dataclass(frozen=True)
class AttackSources:
    """The clean rows that attacks start from, by number, and the classes that they must leave."""

    rows: Array
    classes: Array

    @staticmethod
    def of(rows: Array, predicted: Array, labels: Array) -> "AttackSources":
        """The model's mistakes are left out, unless they are so many that the labels are wrong."""
        right = (predicted == labels[rows]) | (labels[rows] == UNKNOWN)
        if right.mean() < _LEAST_RIGHT:
            return AttackSources(rows, predicted)
        return AttackSources(rows[right], predicted[right])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> "AttackSources":
        return AttackSources(self.rows[chosen], self.classes[chosen])


@dataclass(frozen=True)
class AttackResult:
    """What came of one attack."""

    name: str
    family: str
    tried: int
    successes: LayerStatistics
    fields: Array | None = None
    """For edits to one field of a table, the column of each success."""
