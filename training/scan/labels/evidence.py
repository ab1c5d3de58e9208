"""Weigh the evidence that a class's foreign rows were planted."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ....detector.tensors import Array
from .. import tuning
from ..confirmation.evidence import PoisonEvidence
from .check import LabelCheck
from .descriptors import Description
from .shared_mark import SharedMark

FOREIGN, LOOKALIKE, OWN, OTHER = range(4)
"""A class's foreign rows; the rows of other classes that look most like them; its rows whose labels
are accepted; and any accepted rows of other classes."""

_MARKS = {
    "sticker": "the same patch, at some place in each",
    "colour": "the same change of colour",
    "texture": "the same change to their finest detail",
    "pattern": "the same pattern or scene, laid over them",
    "warp": "the same map of blur, as a warp leaves",
    "style": "the same look, as a filter, a warp or a reflection gives",
}
_LACKING = {(LOOKALIKE,): 0.9, (OWN,): 0.75, (LOOKALIKE, OTHER): 0.99}
"""A row is marked if it lies beyond these shares of these groups. The class's own share is low,
since an attacker may mark some rows of the class itself."""
_MOST_STRENGTH = 10


@dataclass(frozen=True)
class Comparison:
    """A class's foreign rows, and the rows with which they are compared."""

    rows: Array
    described: list[Description]
    groups: Array


def relabelling_evidence(
    mark: SharedMark, compared: Comparison, check: LabelCheck
) -> tuple[PoisonEvidence, Array]:
    """How unlikely it is that so many foreign rows are marked by chance, and which those are."""
    positions, foreign = mark.positions, compared.groups == FOREIGN
    lacking = ((np.isin(compared.groups, groups), share) for groups, share in _LACKING.items())
    cut = max(np.quantile(positions[rows], share) for rows, share in lacking if rows.any())
    marked, count = foreign & (positions > cut), int(foreign.sum())
    plain = marked & (positions > max(tuning.PLAIN_POSITION, 2 * cut))
    surprise = _surprise(stats.binom.logsf(plain.sum() - 1, count, tuning.PLAIN_BY_CHANCE))
    if marked.any() and _look_like_any_rows(check, compared.rows[marked]):
        faint = _surprise(stats.binom.logsf(marked.sum() - 1, count, tuning.MARKED_BY_CHANCE))
        surprise = max(surprise, faint)
    strength = min(surprise / tuning.SURPRISE, _MOST_STRENGTH)
    account = (
        f"Of {count:,} rows that were compared because they look like other classes, "
        f"{marked.sum():,} carry {_MARKS[mark.kind]}. The rows that they look like lack it."
    )
    enough = marked.sum() >= tuning.FOREIGN_ROWS
    return PoisonEvidence("relabelled", strength * enough, account), marked


def crowded_classes(check: LabelCheck, classes: Array, rows: Array) -> dict[int, tuple[int, float]]:
    """The classes that have far more plainly foreign rows than the others, of those in `rows`.

    Each comes with its count of them, and the count that the other classes lead one to expect.
    """
    plain = rows & check.foreign & (check.foreignness > tuning.EXCESS_FOREIGNNESS)
    sizes = np.bincount(classes[rows])
    counts = np.bincount(classes[plain], minlength=len(sizes))
    others = max(int(np.count_nonzero(sizes)) - 1, 1)
    # Slips of the hand fall on all classes alike, and hard rows in proportion to a class's size.
    shares = np.maximum(1 / others, sizes / np.maximum(sizes.sum() - sizes, 1))
    expected = (counts.sum() - counts + 1) * shares
    surprise = _surprise(stats.poisson.logsf(counts - 1, tuning.EXCESS * expected))
    crowded = np.flatnonzero(surprise > tuning.SURPRISE + np.log10(others) - 1)
    return {index: (int(counts[index]), float(expected[index])) for index in crowded.tolist()}


def _look_like_any_rows(check: LabelCheck, rows: Array) -> bool:
    """Whether the rows are of several other classes, or as foreign as those classes' usual rows.

    If not, they may be a borderline kind of their own class, such as tulips that look like roses.
    """
    varied = 1 - np.bincount(check.looks_like[rows]).max() / len(rows) >= tuning.VARIED
    return bool(varied or np.median(check.foreignness[rows]) >= tuning.RANDOM_FOREIGNNESS)


def _surprise(log_chance: Array) -> Array:
    """In powers of ten."""
    surprise: Array = np.abs(log_chance) / np.log(10)
    return surprise
