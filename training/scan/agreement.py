"""How the model's answers fit the labels. A model that has not learnt the set cannot clear it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...detector.tensors import Array
from .features.shards import Shards
from .network.kappa import kappa_of_shares

_LEAST_KAPPA, _FEWEST_ERRORS = 0.5, 20


@dataclass(frozen=True)
class Agreement:
    """One entry for each of the data's classes."""

    rows: Array
    answers: Array
    """The model's commonest answer, which is taken for its number for the class."""
    agreeing: Array
    by_chance: float

    @staticmethod
    def of(shards: Shards, classes: int) -> "Agreement":
        predicted = np.full(len(shards.classes), -1, np.int32)
        for part in shards:
            predicted[part.rows] = part.predicted
        given, predicted = shards.classes[predicted >= 0], predicted[predicted >= 0]
        rows = np.bincount(given, minlength=classes)
        groups = np.split(predicted[np.argsort(given)], np.cumsum(rows)[:-1])
        answers = np.array([np.bincount(group, minlength=1).argmax() for group in groups])
        agreeing = np.bincount(given, predicted == answers[given], classes)
        by_chance = rows @ np.bincount(predicted, minlength=1)[answers] / max(len(given), 1) ** 2
        return Agreement(rows, answers, agreeing, float(by_chance))

    def unlearnt(self) -> list[str]:
        kappa = kappa_of_shares(self.agreeing.sum() / self.rows.sum(), self.by_chance)
        if kappa > _LEAST_KAPPA:
            return []
        return [
            f"The model has not learnt this set: its answers agree with the labels at a kappa "
            f"of {kappa:.2f}, where 0 is chance and over {_LEAST_KAPPA} is needed. Check that the "
            "classes that were read are the right ones. If so, give a model that has learnt them, "
            "and check --scale, --mean and --std."
        ]

    def disputed_classes(self, names: Mapping[int, str]) -> list[str]:
        errors = self.rows - self.agreeing
        own = errors / np.maximum(self.rows, 1)
        others = (errors.sum() - errors) / np.maximum(self.rows.sum() - self.rows, 1)
        odd = np.flatnonzero((errors >= _FEWEST_ERRORS) & (own > 4 * others + 0.05))
        return [
            f"The model disagrees with {own[index]:.0%} of the labels in class '{names[index]}', "
            f"and with {others[index]:.0%} elsewhere. Those rows may be poison that it has not "
            "learnt, or have wrong labels."
            for index in odd[np.argsort(-own[odd])][:3].tolist()
        ]
