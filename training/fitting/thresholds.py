"""From clean rows' scores to a calibration that holds for each class and each framing."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ...detector.calibration import Calibration, Scored, rows_needed
from ...detector.tensors import Array

STEADY_RANK = 5
"""A threshold with fewer clean rows above it swings widely from one set of rows to the next."""

_FEWEST_IN_A_CLASS = 10
_SIGNIFICANCE, _LOOSER_RATE = 0.01, 5
_TAIL_SHARE, _FEWEST_TAIL_ROWS = 0.25, 3
_ROWS_FOR_A_SURE_STEP = 75
"""Fewer rows show a tail's usual step only roughly, so they are allowed more such steps."""


def calibrate(
    framings: Sequence[Scored], fpr: float, earlier: Calibration | None = None
) -> Calibration:
    """`framings` are the same rows, resized in each way. Every threshold is the highest of theirs.

    A class gets a threshold of its own if it has rows enough for a steady one, or if the shared
    one would flag it too often. Giving one to every class would rest each on a row or two, and an
    attacker would aim at the class whose threshold came out highest.
    """
    length = len(framings[0])
    by_class = {
        index: _highest([_steadied(each.finite_in(index), fpr) for each in framings], length)
        for index in set().union(*(_classes_apart(each, fpr, len(framings)) for each in framings))
        if all(len(each.finite_in(index)) >= _FEWEST_IN_A_CLASS for each in framings)
    }
    for index, scores in earlier.by_class.items() if earlier else ():
        # A rare class must not lose its threshold because the new rows hold few of it.
        fresh = [_steadied(each.finite_in(index), fpr) for each in framings]
        enough = min(map(len, fresh)) >= rows_needed(fpr)
        by_class[index] = _highest(fresh if enough else [scores], length)
    rest = [each.scores[~np.isin(each.classes, list(by_class))] for each in framings]
    if min(map(len, rest)) < rows_needed(fpr):
        rest = [each.scores for each in framings]
    return Calibration.of(_highest(rest, length), fpr, dict(sorted(by_class.items())))


def calibrate_each_class(
    clean: Scored, fpr: float, earlier: Calibration | None = None
) -> Calibration:
    """For a table, whose rare class is unlike the rest by its nature, and may have very few rows.

    A class with too few for the rate has its tail extended, at least as widely as all rows' is.
    """
    length, finite = len(clean), np.sort(clean.scores[np.isfinite(clean.scores)])
    by_class = dict(earlier.by_class if earlier else {})
    by_class = {index: _quantiles(scores, length) for index, scores in by_class.items()}
    for index in np.unique(clean.classes).tolist():
        own = np.sort(clean.scores[clean.classes == index])
        if len(own) >= rows_needed(fpr):
            by_class[index] = _quantiles(own, length)
        elif index not in by_class and len(own := own[np.isfinite(own)]):
            scale = max(_tail_scale(each) for each in (own, finite) if len(each) > 1)
            by_class[index] = _quantiles(own, length, scale)
    return Calibration.of(clean.scores, fpr, dict(sorted(by_class.items())))


def exponential_tail(ascending: Array, count: int) -> tuple[float, float]:
    """Where the highest `count` scores begin, and their mean excess over that."""
    edge = float(ascending[-count - 1])
    return edge, float((ascending[-count:] - edge).mean()) or 1.0


def _classes_apart(clean: Scored, fpr: float, tests: int) -> set[int]:
    rows = np.bincount(clean.classes)
    apart = rows >= STEADY_RANK * rows_needed(fpr)
    p_values = Calibration(np.sort(clean.scores), fpr).p_values(clean.scores)
    # Few rows lie above the threshold itself, so a small class shows sooner at a looser one.
    for rate in (fpr, min(_LOOSER_RATE * fpr, 0.5)):
        flagged = np.bincount(clean.classes[p_values <= rate], minlength=len(rows))
        apart |= stats.binom.sf(flagged - 1, rows, rate) < _SIGNIFICANCE / tests
    return set(np.flatnonzero(apart).tolist())


def _steadied(scores: Array, fpr: float) -> Array:
    """Where a class's threshold would rest on its highest score, bring that near to the next.

    One clean row that sets off a backdoor would otherwise open the backdoor's class to any trigger.
    """
    scores = np.sort(scores)
    if _FEWEST_IN_A_CLASS <= len(scores) < 2 * rows_needed(fpr):
        steps = max(_ROWS_FOR_A_SURE_STEP / len(scores), 1)
        scores[-1] = min(scores[-1], scores[-2] + steps * _tail_scale(scores[:-1]))
    return scores


def _tail_scale(ascending: Array) -> float:
    count = min(max(int(_TAIL_SHARE * len(ascending)), _FEWEST_TAIL_ROWS), len(ascending) - 1)
    return exponential_tail(ascending, count)[1]


def _highest(groups: Sequence[Array], length: int) -> Array:
    highest: Array = np.max([_quantiles(np.sort(scores), length) for scores in groups], axis=0)
    return highest


def _quantiles(ascending: Array, length: int, scale: float = 0) -> Array:
    """`length` ascending scores, among which no score has a lower p-value than among these.

    The exception lies above the highest, which a few rows cannot resolve. There the scores
    follow an exponential tail, of their own scale unless one is given.
    """
    count, from_top = len(ascending), np.arange(length, 0, -1)
    ranks = from_top * (count + 1) // (length + 1)
    scores: Array = ascending[-np.maximum(ranks, 1)]
    if (beyond := ranks == 0).any() and np.isfinite(ascending[-1]):
        rarer = (length + 1) / (from_top[beyond] * (count + 1))
        scores[beyond] += (scale or _tail_scale(ascending)) * np.log(rarer)
    return scores
