"""Find the rows of one class that share a mark, such as a trigger, at the same place in each.

The rows of a class may well resemble each other, as the pictures of one road sign do. But they do
so by degrees, while a mark is about as strong in every row that has it. That tells the two apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ...detector.tensors import Array
from .entries import Entry

FEWEST_ROWS = 10
_TRIES, _ROUNDS, _TEMPLATE_ROWS = 3, 4, 100
# These were chosen on triggers and on clean rows among CIFAR-10, GTSRB and MNIST training images.
_NOISE = 2
"""A cell belongs to a template once its mean lies this many standard errors from zero."""
_VIEWS = ((12, 0.1), (127, 0.23))
"""A limit on the cells' values, and how near to its median a mark's strength then lies.

The low limit suits a patch, whose edges are as sharp as the picture under it happens to be dark.
"""
_STEADY_SHARE = 0.8
"""The share of a mark's rows in which it is that steady."""
_MEMBER = 0.6
"""A row with this share of that strength has the mark."""


def shared_marks(entries: Sequence[Entry], cells: int) -> list[list[Entry]]:
    """A mark has at least so many `cells`. Of a set of near-duplicates, only one has a say."""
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
        for places in _marks(own, (total - weights[index] * means[index]) / others, cells):
            originals = {by_class[index][place].original for place in places}
            groups.append(
                [e for e in entries if e.log.prediction == index and e.original in originals]
            )
    return groups


def _marks(patterns: Array, usual: Array, cells: int) -> Iterator[Array]:
    """The places of each mark's rows. Rows that are merely alike are set aside for the next try."""
    left = np.arange(len(patterns))
    for limit, steady in _VIEWS:
        tried = left
        for _ in range(_TRIES):
            rows = patterns[tried].clip(-limit, limit).astype(np.float32)
            strengths = _relative_strengths(rows, usual.clip(-limit, limit), cells)
            if (alike := strengths > _MEMBER).sum() < FEWEST_ROWS:
                break
            # Weaker rows count too, or else the choice of rows would make them look steady.
            if np.mean(np.abs(strengths[strengths > _MEMBER / 2] - 1) < steady) >= _STEADY_SHARE:
                yield tried[alike]
                left = np.setdiff1d(left, tried[alike])
            tried = tried[~alike]


def _relative_strengths(rows: Array, usual: Array, cells: int) -> Array:
    """How much each row has of what the most alike of them share. Their median is 1."""
    alike = np.ones(len(rows), bool)
    for _ in range(_ROUNDS):
        if alike.sum() < FEWEST_ROWS:
            return np.zeros(len(rows))
        strengths = _strengths(rows, alike, usual, cells)
        alike = strengths > _MEMBER * max(np.quantile(strengths[alike], 0.8), 0)
    return strengths / np.median(strengths[alike]) if alike.any() else np.zeros(len(rows))


def _strengths(rows: Array, alike: Array, usual: Array, cells: int) -> Array:
    """How much each row has of what the `alike` share, by a matched filter made without it."""
    strengths, is_odd = np.zeros(len(rows)), np.cumsum(alike) % 2 == 1
    for half in (is_odd, ~is_odd):
        places = np.flatnonzero(alike & half)
        own = rows[places[:: -(-len(places) // _TEMPLATE_ROWS)]]
        mean, variance = own.mean(axis=0), own.var(axis=0, ddof=1)
        variance += 0.1 * variance.mean() + 1e-3
        beyond = np.abs(mean) - np.maximum(np.sign(mean) * usual, 0)
        sure = np.maximum(beyond - _NOISE * np.sqrt(variance / len(own)), 0)
        if np.count_nonzero(sure) >= cells:
            template = np.sign(mean) * sure / variance
            strengths[~half] = (rows @ template)[~half] / (mean @ template)
    return strengths
