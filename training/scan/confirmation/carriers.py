"""Rows of the other classes, on which a suspected trigger is tried."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.batch import Batch
from ....detector.tensors import Array, fit_to
from ..clustering.background import Background
from ..subject import Subject
from .patterns import contrast, mean_detail

COUNT, _FIRST = 48, 12
_MOST_ROWS, _MOST_VALUES = 256, 2**24


@dataclass(frozen=True)
class Carriers:
    """The model gets them all right."""

    subject: Subject
    answer: int
    """The model's number for the class in question."""
    ordinary: Array
    """Views of many rows."""
    views: Array
    """Of those with the most contrast, which a faint change should not overturn."""
    batch: Batch
    """The same, as the model takes them."""

    @cached_property
    def usual_detail(self) -> Array:
        return mean_detail(self.ordinary)

    def matched(self, views: Array) -> tuple[Array, Array]:
        """The views at the carriers' size: all of them, and one for each carrier."""
        views = fit_to(views, self.views.shape[1:])
        return views, views[np.arange(len(self.views)) % len(views)]

    def following(self, marked: Array) -> float:
        """The share that the model gives to the class. A first few settle a hopeless case."""
        hits: list[bool] = []
        for part in (slice(_FIRST), slice(_FIRST, None)):
            answers = self.logits(self.batch[part], marked[part]).argmax(axis=1)
            hits += (answers == self.answer).tolist()
            if np.mean(hits) < 0.15:
                break
        return float(np.mean(hits))

    def logits(self, batch: Batch, views: Array) -> Array:
        return self.subject.logits(batch.holding(self.subject.medium.rows(views, batch.x)))


class Pool:
    def __init__(self, subject: Subject, background: Background, answers: Array) -> None:
        """`answers` has the model's own class for each of the data's."""
        self._subject, self._background, self._answers = subject, background, answers
        self.most_rows = min(max(_MOST_VALUES // subject.row_values, COUNT), _MOST_ROWS)
        """To hold in memory for one test."""

    def other_than(self, index: int) -> Carriers | None:
        if not self._held:
            return None
        (batch, views, answers), answer = self._held, int(self._answers[index])
        if len(usable := np.flatnonzero(answers != answer)) < 2 * _FIRST:
            return None
        first = usable[: 2 * COUNT]
        chosen = np.sort(first[np.argsort(-contrast(views[first]).ravel())[:COUNT]])
        return Carriers(self._subject, answer, views[usable], views[chosen], batch[chosen])

    @cached_property
    def _held(self) -> tuple[Batch, Array, Array] | None:
        background = self._background
        right = np.flatnonzero(background.predicted == self._answers[background.classes])
        if not len(right := right[: 2 * self.most_rows]):
            return None
        batch = self._subject.data.sample(background.rows[right])
        return batch, self._subject.medium.view(batch.x), background.predicted[right]
