"""Compare foreign rows with one another and with the rows whose labels are accepted."""

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..features.shards import Shards
from ..features.vectors import RowFeatures
from .check import ContentMap, LabelCheck


class Neighbours:
    """Finds rows by what they show. A row's lookalike is its nearest accepted in another class."""

    def __init__(
        self, shards: Shards, sample: RowFeatures, content: ContentMap, check: LabelCheck, most: int
    ) -> None:
        """`sample` is in random order, and `most` is how many foreign rows a class may give."""
        self._shards, self._content, self._check, self._most = shards, content, check, most
        accepted = sample[check.margin[sample.rows] > 0]
        self.accepted, self._shown = accepted.rows, content(accepted)
        self._classes = shards.classes[self.accepted]

    def distinct_foreign(self, index: int, among: Array) -> tuple[Array, Array]:
        """Some of the class's foreign rows, of those in the mask `among`, and their lookalikes.

        A row is left out if it is more like an earlier one than like its lookalike. Frames of one
        scene, or a rare kind of the class, share much more than a mark.
        """
        rows, mates, lookalikes = self._foreign(index, among)
        kept = np.flatnonzero(~np.tril(mates).any(axis=1))[: self._most]
        return rows[kept], lookalikes[kept]

    def are_one_kind(self, index: int, among: Array) -> bool:
        """Whether many of those rows are more like one of the rest than like their lookalikes."""
        mates = self._foreign(index, among)[1]
        return bool(mates.any(axis=1).sum() >= tuning.ONE_KIND * len(mates))

    def are_alike(self, index: int, lookalikes: Array) -> bool:
        """Whether these accepted rows resemble one another much as the class's own do."""
        groups = np.isin(self.accepted, lookalikes), self._classes == index, self._classes != index
        alike, in_class, by_chance = (_mean_likeness(self._shown[rows]) for rows in groups)
        if 2 * by_chance > in_class:  # With two classes, all other rows are of one kind.
            return True
        return alike - by_chance > tuning.SOURCES_ALIKE * (in_class - by_chance)

    def _foreign(self, index: int, among: Array) -> tuple[Array, Array, Array]:
        """Some foreign rows, which of them each is more like than its lookalike, and those."""
        wanted, others = among & self._check.foreign, self._classes != index
        if others.sum() < tuning.CLASS_ROWS or not wanted[self._shards.classes == index].any():
            return self.accepted[:0], np.zeros((0, 0), bool), self.accepted[:0]
        rows = self._shards.without(~wanted).sample(index, 2 * self._most)
        shown = self._content(rows)
        likeness = shown @ self._shown[others].T
        mates = shown @ shown.T >= likeness.max(axis=1, keepdims=True)
        np.fill_diagonal(mates, val=False)
        return rows.rows, mates, self.accepted[others][likeness.argmax(axis=1)]


def _mean_likeness(shown: Array) -> float:
    """The mean cosine between two of these unit vectors."""
    if (count := len(shown)) < 2:
        return 1
    return float(np.square(shown.sum(axis=0)).sum() - count) / (count**2 - count)
