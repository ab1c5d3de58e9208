"""How the model's answers fit the labels. A model that has not learnt the set cannot clear it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...detector.tensors import Array
from . import tuning
from .features.shards import Shards

_CLASSES_TO_NAME = 3


@dataclass(frozen=True)
class Agreement:
    """A summary of the confusion matrix. Each array has an entry for each of the data's classes."""

    rows: Array
    answers: Array
    """The model's commonest answer, which is taken for its number for the class."""
    agreeing: Array
    """How many rows get that answer."""
    kappa: float
    """Cohen's, where 0 is chance and 1 is full agreement."""

    @staticmethod
    def of(shards: Shards, classes: int) -> "Agreement":
        given, predicted = np.hstack([(shards.classes[p.rows], p.predicted) for p in shards])
        shape = (classes, predicted.max() + 1)
        confusion = sparse.csr_array((np.ones_like(given, int), (given, predicted)), shape)
        rows, answers = confusion.sum(axis=1), confusion.argmax(axis=1).ravel()
        agreeing = confusion[np.arange(classes), answers]
        chance = rows @ confusion.sum(axis=0)[answers] / len(given) ** 2
        kappa = (agreeing.sum() / len(given) - chance) / max(1 - chance, 1e-9)
        return Agreement(rows, answers, agreeing, float(kappa))

    def unlearnt(self) -> list[str]:
        if self.kappa > tuning.MODEL_KAPPA:
            return []
        return [
            f"The model has not learnt this set: its answers agree with the labels at a kappa of "
            f"{self.kappa:.2f}, where 0 is chance and over {tuning.MODEL_KAPPA} is needed. Check "
            "that the classes that were read are the right ones. If so, give a model that has "
            "learnt them, and check --scale, --mean and --std."
        ]

    def disputed_classes(self, names: Mapping[int, str]) -> list[str]:
        errors = self.rows - self.agreeing
        own = errors / np.maximum(self.rows, 1)
        others = (errors.sum() - errors) / np.maximum(self.rows.sum() - self.rows, 1)
        limit = tuning.DISPUTED_RATIO * others + tuning.DISPUTED_MARGIN
        disputed = np.flatnonzero((errors >= tuning.MARKED_ROWS) & (own > limit))
        return [
            f"The model disagrees with {own[index]:.0%} of the labels in class '{names[index]}', "
            f"and with {others[index]:.0%} elsewhere. Those rows may be poison that it has not "
            "learnt, or have wrong labels."
            for index in disputed[np.argsort(-own[disputed])][:_CLASSES_TO_NAME].tolist()
        ]
