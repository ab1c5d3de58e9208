"""Rows of the other classes, on which a suspected trigger is tried."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.batch import Batch
from ....detector.tensors import Array, fit_to
from .. import tuning
from ..clustering.population import Population
from ..probed_set import ProbedSet
from .patterns import contrast, mean_detail

_MOST_ROWS, _MOST_VALUES = 256, 2**24


@dataclass(frozen=True)
class HostRows:
    """Rows from outside one class that the model gets right, to try a trigger on."""

    probed: ProbedSet
    answer: int
    """The model's number for that class."""
    ordinary: Array
    """Views of many such rows, as the baseline from which a trigger is estimated."""
    views: Array
    """The hosts themselves: those with much contrast, which a faint change should not overturn."""
    batch: Batch
    """The same hosts, as the model takes them."""

    @cached_property
    def usual_detail(self) -> Array:
        return mean_detail(self.ordinary)

    def matched(self, views: Array) -> tuple[Array, Array]:
        """The views at the hosts' size: all of them, and one for each host."""
        views = fit_to(views, self.views.shape[1:])
        return views, views[np.arange(len(self.views)) % len(views)]

    def success(self, changed: Array) -> float:
        """The share of the changed hosts that the model gives to the class."""
        hits: list[bool] = []
        for part in (slice(tuning.FIRST_HOSTS), slice(tuning.FIRST_HOSTS, None)):
            answers = self.logits(self.batch[part], changed[part]).argmax(axis=1)
            hits += (answers == self.answer).tolist()
            if np.mean(hits) < tuning.FIRST_HOSTS_SUCCESS:
                break
        return float(np.mean(hits))

    def logits(self, batch: Batch, views: Array) -> Array:
        """The model's logits for `views`, with any side inputs taken from `batch`."""
        return self.probed.logits(batch.holding(self.probed.view.to_rows(views, batch.x)))


class HostPool:
    """Rows of all classes that the model gets right. They are read once, and serve every class."""

    def __init__(self, probed: ProbedSet, population: Population, answers: Array) -> None:
        """`answers` has the model's number for each of the data's classes."""
        self._probed, self._answers, sample = probed, answers, population.sample
        right = np.flatnonzero(sample.predicted == answers[population.classes])
        self._rows = sample[right[: 2 * rows_to_read(probed)]]

    def outside(self, index: int) -> HostRows | None:
        """The hosts for the class `index`, or None if the model gets too few other rows right."""
        answer = int(self._answers[index])
        if len(usable := np.flatnonzero(self._rows.predicted != answer)) < 2 * tuning.FIRST_HOSTS:
            return None
        batch, views = self._read
        first = usable[: 2 * tuning.HOSTS]
        chosen = np.sort(first[np.argsort(-contrast(views[first]).ravel())[: tuning.HOSTS]])
        return HostRows(self._probed, answer, views[usable], views[chosen], batch[chosen])

    @cached_property
    def _read(self) -> tuple[Batch, Array]:
        batch = self._probed.data.sample(self._rows.rows)
        return batch, self._probed.view.of(batch.x)


def rows_to_read(probed: ProbedSet) -> int:
    """How many rows one test may hold in memory."""
    return min(max(_MOST_VALUES // probed.row_values, tuning.HOSTS), _MOST_ROWS)
