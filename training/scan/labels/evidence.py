"""Weigh the evidence that a class's foreign rows were planted."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from ....detector.tensors import Array
from .. import tuning
from ..confirmation.evidence import NO_EVIDENCE, PoisonEvidence
from .check import LabelCheck
from .descriptors import Description
from .shared_mark import STICKER, SharedMark

FOREIGN, LOOKALIKE, OWN, OTHER, REJECTED = range(5)
"""A class's foreign rows; the rows of other classes that look most like them; its rows whose labels
are accepted; any accepted rows of other classes; and the foreign rows of other classes."""

_MARKS = {
    "sticker": "the same patch, at some place in each",
    "colour": "the same change of colour",
    "texture": "the same change to their finest detail",
    "pattern": "the same pattern or scene, laid over them",
    "warp": "the same map of blur, as a warp leaves",
    "style": "the same look, as a filter, a warp or a reflection gives",
}
_LACKING = {(LOOKALIKE,): 0.9, (LOOKALIKE, OTHER): 0.99}
_BEYOND_OWN = 2
"""A row is marked if it lies beyond those shares of those groups, and this many deviations beyond
the median of the class's own rows. An attacker may have marked some of those too."""
_MOST_STRENGTH = 10


@dataclass(frozen=True)
class Comparison:
    """A class's foreign rows, and the rows with which they are compared."""

    rows: Array
    described: list[Description]
    groups: Array

    def learn(self, suspected: Array, *, ignoring: Array) -> tuple[SharedMark, Array]:
        """The mark of the rows `suspected`, and every row's position along it.

        Other classes' foreign rows teach it what is merely hard to see, such as a dark picture.
        They set no scale, since an all-to-all backdoor marks them too.
        """
        used, positions = np.flatnonzero(~ignoring), np.zeros(len(self.rows))
        usual = ~suspected & (self.groups != REJECTED)
        mark = SharedMark([self.described[row] for row in used], suspected[used], usual[used])
        positions[used] = mark.positions
        positions[ignoring] = [mark.position(self.described[r]) for r in np.flatnonzero(ignoring)]
        return mark, positions


def relabelling_evidence(
    kind: str, positions: Array, compared: Comparison, check: LabelCheck
) -> tuple[PoisonEvidence, Array]:
    """How unlikely it is that so many foreign rows are marked by chance, and which those are."""
    foreign, own = compared.groups == FOREIGN, positions[compared.groups == OWN]
    lacking = ((np.isin(compared.groups, groups), share) for groups, share in _LACKING.items())
    cuts = [np.quantile(positions[rows], share) for rows, share in lacking]
    cut = max(*cuts, (in_class := np.median(own)) + _BEYOND_OWN)
    marked, count = foreign & (positions > cut), int(foreign.sum())
    if marked.sum() < tuning.FOREIGN_ROWS or in_class > tuning.MARK_IN_CLASS * np.median(
        positions[marked]
    ):
        return NO_EVIDENCE, marked
    plain = marked & (positions > max(tuning.PLAIN_POSITION, 2 * cut))
    surprise = _surprise(stats.binom.logsf(plain.sum() - 1, count, tuning.PLAIN_BY_CHANCE))
    many = marked.sum() >= tuning.MARKED_SHARE * count
    if many and _look_like_any_rows(check, compared.rows[marked]):
        faint = _surprise(stats.binom.logsf(marked.sum() - 1, count, tuning.MARKED_BY_CHANCE))
        surprise = max(surprise, faint)
    strength = min(float(surprise) / tuning.SURPRISE, _MOST_STRENGTH)
    account = (
        f"In a sample of {count:,} rows that look like other classes, {marked.sum():,} carry "
        f"{_MARKS[kind]}. The rows that they look like lack it. "
        "The whole class was then searched for it."
    )
    return PoisonEvidence("relabelled", strength, account), marked


def in_view_of_content(
    evidence: PoisonEvidence, mark: SharedMark, *, one_source: bool, reliable: bool
) -> PoisonEvidence:
    """Weaken evidence that a second kind of picture in the class could give too.

    A head may reject all of such a kind, whose own look then passes for a mark. That is ruled out
    if the mark is a sticker off the centre, or if the marked rows show many different things.
    """
    pasted = mark.kind == STICKER and mark.offset > tuning.OFF_CENTRE
    if not reliable:  # Such a head rejects many kinds of picture, so it takes stronger signs.
        moves = mark.kind == STICKER and mark.travel > tuning.OFF_CENTRE
        return evidence if moves and not one_source else NO_EVIDENCE
    central = mark.kind == STICKER and mark.offset < tuning.CENTRAL
    if pasted or not (central or (one_source and mark.is_encoded)):
        return evidence
    account = f"{evidence.account} But they are all alike, and may be a kind of the class itself."
    doubtful = (tuning.DOUBTFUL + tuning.CONFIRMED) / 2
    return PoisonEvidence(evidence.test, min(evidence.strength, doubtful), account)


def crowded_classes(check: LabelCheck, classes: Array, rows: Array) -> dict[int, tuple[int, float]]:
    """The classes that have far more plainly foreign rows than the others, of those in `rows`.

    Each comes with its count of them, and the count that the other classes lead one to expect.
    """
    plain = rows & check.plainly_foreign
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
