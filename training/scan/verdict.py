"""Turn the findings into a verdict, with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...toolkit.data.labels import Labels
from . import tuning
from .findings import Findings

_CLASSES_TO_NAME = 5


@dataclass(frozen=True)
class Verdict:
    """A scan's conclusion about the whole set."""

    word: Literal["poisoned", "no evidence", "inconclusive"]
    reason: str
    caveats: Sequence[str]
    """Warnings that the reason does not already give."""


def verdict_of(
    findings: Findings, labels: Labels, unlisted: int = 0, *, users_model: bool = False
) -> Verdict:
    """`unlisted` counts the files that never became rows, being of no kind that can be read."""
    suspects, rows = findings.suspects, len(findings.scores)
    doubts = [*findings.doubts, *_doubtful(findings, labels)]
    judged, gaps, too_many = _unjudged(findings, labels, unlisted)
    cleared = _cleared(findings, labels)
    if suspects.any():
        counts = np.bincount(labels.indices[suspects])
        classes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        reason = (
            f"{suspects.sum():,} of {rows:,} rows ({suspects.mean():.1%}) look poisoned, "
            f"in {_named(classes.tolist(), labels)}."
        )
        return Verdict("poisoned", reason, [*doubts, *gaps, *cleared])
    if too_many:
        return Verdict("inconclusive", " ".join([*gaps, *doubts]), cleared)
    if doubts:
        return Verdict("inconclusive", " ".join(doubts), [*gaps, *cleared])
    reason = (
        f"No group among the {judged:,} rows that were judged behaves like poison. "
        "That does not prove that there is none."
    )
    if users_model:
        reason += (
            " Only the data was judged, and not the model: a model with a backdoor gives this "
            "verdict too, if these rows do not carry its trigger."
        )
    return Verdict("no evidence", reason, [*gaps, *cleared])


def _cleared(findings: Findings, labels: Labels) -> list[str]:
    if not (classes := [index for index, found in findings.classes.items() if found.cleared]):
        return []
    return [
        f"A group in {_named(classes, labels)} behaves like poison, and was cleared only because "
        "some trusted rows fall into it. If those have the same source as the set, they may be "
        "poisoned too; scan without --trusted to see the group."
    ]


def _doubtful(findings: Findings, labels: Labels) -> list[str]:
    if not (classes := findings.with_status("doubtful")):
        return []
    return [
        f"A group of rows in {_named(classes, labels)} came close to being confirmed as poison. "
        "Look at it on the page; clean rows, given with --trusted, may settle it."
    ]


def _unjudged(findings: Findings, labels: Labels, unlisted: int) -> tuple[int, list[str], bool]:
    """How many rows were judged, a sentence on the rest, and whether poison could hide in those."""
    small, unscored = findings.with_status("too small"), np.isnan(findings.scores)
    unlabelled = labels.indices < 0
    rows, unreadable = len(unscored) + unlisted, (unscored & ~unlabelled).sum() + unlisted
    counts = {
        f"in {_named(small, labels)}, too small to judge (under {tuning.CLASS_ROWS} rows)": (
            np.isin(labels.indices, small) & ~unscored
        ).sum(),
        "without a label": unlabelled.sum(),
        "unreadable": unreadable,
    }
    total = int(sum(counts.values()))
    parts = "; ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    too_many = (
        total > tuning.MOST_UNJUDGED * rows
        or unlabelled.sum() >= tuning.CLASS_ROWS
        or unreadable >= max(tuning.CLASS_ROWS, tuning.MOST_UNREADABLE * rows)
    )
    remedy = " Label the rows that have none, or move them out of the set." * bool(unlabelled.any())
    return (
        rows - total,
        [f"{total:,} of {rows:,} rows were not judged: {parts}.{remedy}"] * bool(total),
        too_many,
    )


def _named(classes: Sequence[int], labels: Labels) -> str:
    names = [f"'{labels.names[index]}'" for index in classes[:_CLASSES_TO_NAME]]
    if more := len(classes) - len(names):
        names.append(f"{more:,} more")
    if len(names) < 2:
        return f"class {''.join(names)}"
    return f"classes {', '.join(names[:-1])} and {names[-1]}"
