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
class Sources:
    """The numbers of clean rows, with the classes that an attack must move them from."""

    rows: Array
    classes: Array

    @staticmethod
    def of(rows: Array, predicted: Array, labels: Array) -> "Sources":
        """A row that the model gets wrong needs no attack, unless the labels are what is wrong."""
        right = (predicted == labels[rows]) | (labels[rows] == UNKNOWN)
        if right.mean() < _LEAST_RIGHT:
            return Sources(rows, predicted)
        return Sources(rows[right], predicted[right])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> "Sources":
        return Sources(self.rows[chosen], self.classes[chosen])


@dataclass(frozen=True)
class Attacked:
    name: str
    family: str
    tried: int
    successes: LayerStatistics
