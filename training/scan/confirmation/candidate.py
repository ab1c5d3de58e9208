"""The cluster that the confirmation tests examine."""

from dataclasses import dataclass
from functools import cached_property

from ....detector.tensors import Array
from ..clustering.population import Population
from ..features.vectors import RowFeatures
from ..probed_set import ProbedSet
from .hosts import rows_to_read
from .marks import mark_distance


@dataclass(frozen=True)
class Candidate:
    """A cluster in the class `index` that may be poison, and the `rest` of that class."""

    probed: ProbedSet
    population: Population
    index: int
    rows: RowFeatures
    rest: RowFeatures

    @property
    def classes(self) -> int:
        return len(self.probed.labels.names)

    @cached_property
    def views(self) -> Array:
        return self.read(self.rows)

    @cached_property
    def mark_distance(self) -> float:
        return mark_distance(self.population, self.index, self.rows, self.rest)

    def read(self, rows: RowFeatures) -> Array:
        """As many of the rows as a test may hold in memory, as pictures or clips."""
        batch = self.probed.data.sample(rows.rows[: rows_to_read(self.probed)])
        return self.probed.view.of(batch.x)

    def appearance(self, pictures: Array) -> Array:
        return self.population.appearance_of(self.probed.view.content(pictures))
