"""Find the rows of one class that share a mark, such as a trigger, at the same place in each."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...detector.tensors import Array
from .entries import Entry

FEWEST_ROWS = 10
_ROUNDS, _TEMPLATE_CELLS = 3, 4
# These were chosen on triggers and on false alarms of CIFAR-10, GTSRB and MNIST training images.
_SHARED = 0.8
"""How far a mark's rows agree in its cells beyond the other rows, where 1 is wholly."""
_MEMBER = 0.6


def shared_marks(entries: Sequence[Entry], cells: int) -> list[list[Entry]]:
    """Near-duplicates share everything, so only one of each set has a say in what the mark is."""
    distinct = {(each.original, each.log.prediction): each for each in entries}
    by_class: dict[int, list[Entry]] = defaultdict(list)
    for each in distinct.values():
        by_class[each.log.prediction].append(each)
    patterns = {index: np.stack([e.pattern for e in own]) for index, own in by_class.items()}
    means = {index: own.mean(axis=0, dtype=np.float32) for index, own in patterns.items()}
    # What many classes have in common, such as a frame, is no mark. Each class counts alike here,
    # so that another campaign does not pass for the usual.
    weights = {index: min(len(own), FEWEST_ROWS) for index, own in patterns.items()}
    total, groups = sum(weights[index] * mean for index, mean in means.items()), []
    for index, own in patterns.items():
        others = max(sum(weights.values()) - weights[index], FEWEST_ROWS)
        carriers = _carriers(own, (total - weights[index] * means[index]) / others, cells)
        if originals := {by_class[index][place].original for place in np.flatnonzero(carriers)}:
            groups.append(
                [e for e in entries if e.log.prediction == index and e.original in originals]
            )
    return groups


def _carriers(patterns: Array, usual: Array, cells: int) -> Array:
    """Whether each row has the mark. Half of them say where it is, and the rest must agree."""
    nobody = np.zeros(len(patterns), bool)
    carriers, says = ~nobody, np.arange(len(patterns)) % 2 == 0
    for _ in range(_ROUNDS):
        if min((carriers & says).sum(), (carriers & ~says).sum()) < FEWEST_ROWS // 2:
            return nobody
        shared = patterns[carriers & says].mean(axis=0, dtype=np.float32)
        excess = np.abs(shared) - np.maximum(np.sign(shared) * usual, 0)
        best = np.argsort(-excess, kind="stable")[: _TEMPLATE_CELLS * cells]
        template = np.sign(shared[best]) * np.maximum(excess[best], 0) ** 4
        agreement = patterns[:, best] @ template
        carriers = agreement > _MEMBER * np.quantile(agreement, 0.9)
    if carriers.sum() < FEWEST_ROWS or not (carriers & ~says).any():
        return nobody
    signs, surest = np.sign(shared[best[:cells]]), best[:cells]
    borne_out = patterns[carriers & ~says][:, surest].mean(axis=0) * signs
    strength = (borne_out - np.maximum(signs * usual[surest], 0)).mean()
    return carriers if strength >= _SHARED else nobody
