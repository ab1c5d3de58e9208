"""The rows that are attacked, and what comes of it."""

from dataclasses import dataclass

from ...detector.probe.readings import Readings
from ...detector.tensors import Array


@dataclass(frozen=True)
class Sources:
    """Clean rows with the classes that an attack must move them from."""

    x: Array
    classes: Array

    @staticmethod
    def of(x: Array, readings: Readings, labels: Array | None) -> "Sources":
        """A row that the model gets wrong needs no attack. Without labels, all count as right."""
        predicted = readings.logits.argmax(axis=1)
        if labels is None or not (right := predicted == labels).any():
            return Sources(x, predicted)
        return Sources(x[right], predicted[right])


@dataclass(frozen=True)
class Attacked:
    name: str
    family: str
    tried: int
    successes: Readings
