"""Check each row's label against what the row shows, with a linear head on frozen features."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import cohen_kappa_score

from ....detector.tensors import Array
from .. import tuning
from ..clustering.population import unit_length
from ..features.shards import Shards
from ..features.vectors import RowFeatures


@dataclass(frozen=True)
class LabelCheck:
    """How well each label fits its row. The arrays have an entry for every row of the data."""

    margin: Array
    """The head's score for the label, less its best for another class. NaN if not judged."""
    foreignness: Array
    """The share of the other classes' rows that suit this row's label better than it does.

    That is about 0 if the label is right. If the row belongs to another class, it is anywhere from
    0 to 1 with equal chance.
    """
    looks_like: Array
    """The class that the head gives."""
    kappa: float
    """Cohen's, between the head and the labels."""

    @property
    def foreign(self) -> Array:
        """The rows that look like another class than their label's."""
        foreign: Array = (self.margin < 0) & (self.foreignness > tuning.FOREIGN)
        return foreign

    @property
    def plainly_foreign(self) -> Array:
        return np.asarray(self.foreign & (self.foreignness > tuning.PLAINLY_FOREIGN))

    @property
    def learnt(self) -> bool:
        return self.kappa > tuning.HELD_OUT_KAPPA

    @property
    def reliable(self) -> bool:
        return self.kappa > tuning.RELIABLE_KAPPA

    def doubt(self, rows: Array) -> Array:
        """From 0 to 1 for foreign rows: how far the head is from accepting their labels."""
        doubt: Array = np.tanh(-2 * self.margin[rows])
        return doubt

    def ranked(self, among: Array) -> Array:
        """The numbers of those rows whose labels are likely to be wrong, worst first."""
        wrong = among & self.foreign & (self.foreignness > tuning.MISLABELLED)
        rows = np.flatnonzero(wrong & self.learnt)
        return rows[np.argsort(self.margin[rows], kind="stable")]


class ContentMap:
    """Turns rows into unit vectors that say what they show.

    Those come from the encoder, or else from the network's activations, which serve to find wrong
    labels but not poison that the network has learnt.
    """

    def __init__(
        self, sample: RowFeatures, classes: Array, activations: slice | None = None
    ) -> None:
        """`classes` are those of the data's rows.

        `activations` are the columns to use in place of the encoder's features.
        """
        self._activations = activations
        features = self._features(sample)
        weights, spread = _row_weights(classes[sample.rows]), features.std(axis=0)
        self._mean = weights @ features / weights.sum()
        self._spread = spread + spread.mean() + 1e-9 if activations else 1

    def __call__(self, rows: RowFeatures) -> Array:
        return unit_length((self._features(rows) - self._mean) / self._spread)

    def _features(self, rows: RowFeatures) -> Array:
        return rows.values[:, self._activations] if self._activations else rows.embedding


def check_labels(shards: Shards, sample: RowFeatures, content: ContentMap) -> LabelCheck:
    """The head is fitted on `sample`, and no row's own label has a say in that row's score."""
    known, labels = np.unique(shards.classes[sample.rows], return_inverse=True)
    weights, held_out, kept = _trimmed_head(content(sample), labels)
    margins = _margins(held_out)
    others = [np.sort(margins[kept & (labels != own), own]) for own in range(len(known))]
    places = np.full(len(shards.classes), -1)
    places[sample.rows] = np.arange(len(sample))

    margin, foreignness = np.full((2, len(places)), np.nan, np.float32)
    looks_like = np.full(len(places), -1, np.int32)
    for part in shards:
        place, given = places[part.rows], np.searchsorted(known, shards.classes[part.rows])
        scores = np.where(place[:, None] >= 0, held_out[place], content(part) @ weights)
        margin[part.rows] = _margins(scores)[np.arange(len(part)), given]
        looks_like[part.rows] = known[scores.argmax(axis=1)]
        for own in np.unique(given):
            rows = part.rows[given == own]
            below = np.searchsorted(others[own], margin[rows])
            foreignness[rows] = 1 - below / max(len(others[own]), 1)
    kappa = cohen_kappa_score(labels, held_out.argmax(axis=1), sample_weight=_row_weights(labels))
    return LabelCheck(margin, foreignness, looks_like, float(np.nan_to_num(kappa)))


def _trimmed_head(x: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Ridge regression's weights, its leave-one-out scores, and the rows whose labels it accepts.

    The first head is too stiff to learn a trigger. Each later one is freer, and is fitted without
    the rows that the last rejected. Every class has the same weight, however many rows it has.
    """
    classes, kept = int(labels.max()) + 1, np.ones(len(x), bool)
    wanted = np.eye(classes, dtype=np.float32)[labels] - 1 / classes
    for ridge in tuning.HEAD_RIDGES:
        counts = np.maximum(np.bincount(labels[kept], minlength=classes), 1)
        weighted = x * (kept / counts[labels] / classes).astype(np.float32)[:, None]
        inverse = np.linalg.inv(weighted.T @ x + ridge * np.eye(x.shape[1])).astype(np.float32)
        weights = inverse @ (weighted.T @ wanted)
        leverage = ((x @ inverse) * weighted).sum(axis=1, keepdims=True)
        held_out = (x @ weights - leverage * wanted) / (1 - leverage)
        kept = held_out.argmax(axis=1) == labels
    return weights, held_out, kept


def _row_weights(labels: Array) -> Array:
    """All 1, but that no class outweighs the rest together. At the centre it would be noise."""
    sizes = np.bincount(labels)[labels]
    weights: Array = np.minimum(len(labels) / sizes - 1, 1).astype(np.float32)
    return weights


def _margins(scores: Array) -> Array:
    """For each class, its score less the best of the others."""
    second, first = np.split(np.partition(scores, -2, axis=1)[:, -2:], 2, axis=1)
    margins: Array = scores - np.where(scores == first, second, first)
    return margins
