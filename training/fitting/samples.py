"""The rows that are attacked, and what comes of it."""

from dataclasses import dataclass

from ...detector.probe.readings import Readings
from ...detector.tensors import Array
from ..data.labels import UNKNOWN

_LEAST_RIGHT = 0.25


@dataclass(frozen=True)
class Sources:
    """The numbers of clean rows, with the classes that an attack must move them from."""

    rows: Array
    classes: Array

    @staticmethod
    def of(rows: Array, readings: Readings, labels: Array) -> "Sources":
        """A row that the model gets wrong needs no attack, unless the labels are what is wrong."""
        predicted = readings.logits.argmax(axis=1)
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
    successes: Readings
