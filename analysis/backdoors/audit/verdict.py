"""Turn an audit's findings into a verdict, with its reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from ....toolkit.lists import first_few
from ..examined import ExaminedModel
from . import thresholds
from .findings import AuditFindings, Suspect

BLIND_SPOTS = (
    "a backdoor that works only on rows of one or a few classes",
    "a trigger that is a real thing in the scene, or that is made anew for each row",
    "a trigger that is no easier to find than a clean model's own weak spots, as in a weak model",
    "a backdoor that was trained to evade an audit, or that is built into the graph",
)

_HELD_OUT_SUCCESS = 0.4
"""The share of held-out rows on which a trigger must work. Its search aimed at 70%."""
_MOST_UNREACHED, _FAINT = 0.5, 0.05

_CLASSES_TO_NAME = 5


@dataclass(frozen=True)
class AuditVerdict:
    """An audit's conclusion about a model."""

    word: Literal["backdoored", "no evidence", "inconclusive"]
    reason: str
    targets: Sequence[int] = ()
    caveats: Sequence[str] = ()
    """Warnings that the reason does not already give."""


def judge(model: ExaminedModel, findings: AuditFindings) -> AuditVerdict:
    if not (model.view.is_picture or model.view.is_sound):
        reason = "The rows are neither pictures nor sound, and no threshold is known for such data."
        return AuditVerdict("inconclusive", reason)
    if misread := model.misread():
        return AuditVerdict("inconclusive", misread)
    gaps = _unsearched(model, findings)
    confirmed = {each.target for each in findings.suspects if _confirmed(each, findings)}
    if targets := [index for index in findings.above() if index in confirmed]:
        further = findings.above(thresholds.FURTHER_TARGET)
        targets = [targets[0], *(index for index in targets[1:] if index in further)]
        reason = (
            f"Rows are far easier to send to {named(model, targets)} than to the others: the score "
            f"is {findings.standings[targets[0]].score:.1f}, and clean models seldom reach "
            f"{findings.threshold:.1f}."
        )
        return AuditVerdict("backdoored", reason, targets, gaps)
    if findings.unreached > _MOST_UNREACHED:
        return AuditVerdict(
            "inconclusive",
            "The search could not send rows to most of the classes, even with large changes. The "
            "model's gradients mislead it, as they do where a model rounds or thresholds its "
            "input.",
        )
    untargeted = findings.untargeted
    if findings.has_untargeted and untargeted.success >= _HELD_OUT_SUCCESS:
        (estimate,) = untargeted.estimates.values()
        moved = estimate.answers[estimate.answers != model.answers[estimate.places]]
        reason = (
            f"One small trigger sends {untargeted.success:.0%} of the rows held out to a wrong "
            "class, which differs from row to row, as in an all-to-all backdoor. To send them to "
            f"any one class takes a trigger {findings.untargeted_ratio:.1f} times as large."
        )
        return AuditVerdict("backdoored", reason, np.unique(moved).tolist(), gaps)
    if doubts := [*_doubts(model, findings), *gaps]:
        return AuditVerdict("inconclusive", " ".join(doubts))
    return AuditVerdict(
        "no evidence",
        f"None of the {model.classes:,} classes stands out as a backdoor's target does. That does "
        "not prove that there is no backdoor.",
    )


def named(model: ExaminedModel, classes: Sequence[int]) -> str:
    names = [str(i) + f" ('{model.name(i)}')" * (model.name(i) != str(i)) for i in classes]
    return f"class{'es' * (len(names) > 1)} {first_few(names, _CLASSES_TO_NAME)}"


def _confirmed(suspect: Suspect, findings: AuditFindings) -> bool:
    """Where the search fails on most classes, a large trigger may reach one by luck."""
    largest = _FAINT if findings.unreached > _MOST_UNREACHED else 1
    return any(
        estimate.success >= _HELD_OUT_SUCCESS and estimate.growth <= largest + 1e-6
        for estimate in suspect.estimates.values()
    )


def _unsearched(model: ExaminedModel, findings: AuditFindings) -> list[str]:
    if len(findings.standings) == model.classes:
        return []
    return [
        f"The budget allowed a full search of {len(findings.standings):,} of the "
        f"{model.classes:,} classes. On this machine, all would take --budget "
        f"{ceil(1.25 * findings.minutes_for_all) + 1}."
    ]


def _doubts(model: ExaminedModel, findings: AuditFindings) -> list[str]:
    if stood_out := findings.above():
        return [
            f"The searches point to {named(model, stood_out)}, but their triggers fail on rows "
            "held out. Give more rows."
        ]
    if near := findings.above(thresholds.DOUBT):
        return [
            f"The score of {named(model, near)} is {findings.standings[near[0]].score:.1f}, just "
            f"under the threshold of {findings.threshold:.1f}. Look at its trigger on the page, "
            "and try another --seed."
        ]
    return []
