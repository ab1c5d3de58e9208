"""Choose the tests to retrain on."""

import numpy as np

from ....detector.tensors import Array
from .losses import LossScores

_SECTIONS = 10


def select(strategy: str, losses: LossScores, count: int, rng: np.random.Generator) -> Array:
    """The indices of `count` tests, or of all if there are no more."""
    count = min(count, len(losses.fol))
    if strategy == "be-st":
        return both_ends(losses.fol, count)
    if strategy == "km-st":
        return every_section(losses.fol, count, _SECTIONS, rng)
    scores = {"zol": losses.zol, "deepgini": losses.gini, "random": rng.random(len(losses.fol))}
    return np.argsort(-scores[strategy], kind="stable")[:count]


def both_ends(fol: Array, count: int) -> Array:
    """BE-ST: take half from the lowest first-order losses, and half from the highest."""
    order = np.argsort(fol, kind="stable")
    return np.concatenate([order[: count // 2], order[len(order) - (count - count // 2) :]])


def every_section(fol: Array, count: int, sections: int, rng: np.random.Generator) -> Array:
    """KM-ST: draw in turn from equal sections of the range, skipping those that have run out."""
    order = rng.permutation(len(fol))
    own = np.digitize(fol[order], np.linspace(fol.min(), fol.max(), sections + 1)[1:-1])
    turns = np.zeros(len(fol), int)
    for section in range(sections):
        turns[own == section] = np.arange(np.count_nonzero(own == section))
    return order[np.argsort(turns, kind="stable")[:count]]
