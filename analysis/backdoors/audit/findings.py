"""Turn the searches into scores, and try the suspects' triggers on rows held out."""

from dataclasses import dataclass

import numpy as np

from ..examined import ExaminedModel
from ..searches.searcher import MARGIN, Estimate, Searched, Searcher
from ..searches.smallest import ANY_OTHER
from . import null, thresholds
from .sweep import Sweep

_TRIED_CLASSES = 5


@dataclass(frozen=True)
class Suspect:
    """A class, or `ANY_OTHER`, with its smallest trigger of each shape."""

    target: int
    estimates: dict[str, Estimate]
    """The shape in which it stands out most comes first."""

    @property
    def success(self) -> float:
        return max(estimate.success for estimate in self.estimates.values())


@dataclass(frozen=True)
class AuditFindings:
    """All that the verdict rests on."""

    standings: dict[int, null.Standing]
    """With the highest score first."""
    threshold: float
    suspects: list[Suspect]
    """The classes that come near the threshold, and at least the highest."""
    untargeted: Suspect
    """The smallest trigger that sends rows to any class but their own."""
    untargeted_ratio: float | None
    """How many times larger the smallest trigger of any one class is. None with many classes."""
    unreached: float
    """The share of the classes to which no pattern of any allowed size led the rows."""
    minutes_for_all: float
    usual_sizes: dict[str, float]
    """For each search but the margin's, the size that the median class needs."""

    @property
    def has_untargeted(self) -> bool:
        return self.untargeted_ratio is not None and self.untargeted_ratio >= thresholds.UNTARGETED

    def above(self, share: float = 1) -> list[int]:
        """The classes whose score reaches this share of the threshold."""
        return [i for i, each in self.standings.items() if each.score >= share * self.threshold]


def findings_of(
    model: ExaminedModel, searcher: Searcher, sweep: Sweep, untargeted: Searched
) -> AuditFindings:
    eases = {index: found.ease for index, found in sweep.found.items()}
    usual = thresholds.SOUND if model.view.is_sound else thresholds.PICTURES
    threshold = usual.threshold_for(model.classes)
    standings = null.standings(eases, usual, threshold)
    ranked = sorted(standings, key=lambda index: -standings[index].score)

    def suspect(index: int) -> Suspect:
        triggers, deviations = sweep.found[index].triggers, standings[index].deviations
        shapes = sorted(triggers, key=lambda shape: -deviations[shape])
        return Suspect(index, {shape: searcher.tried(triggers[shape], index) for shape in shapes})

    near = sum(standings[index].score >= thresholds.DOUBT * threshold for index in ranked)
    ((shape, ease),) = untargeted.ease.items()
    easiest = max(each[shape] for each in eases.values())
    comparable = len(eases) == model.classes <= thresholds.UNTARGETED_CLASSES
    return AuditFindings(
        standings={index: standings[index] for index in ranked},
        threshold=threshold,
        suspects=[suspect(index) for index in ranked[: min(max(near, 1), _TRIED_CLASSES)]],
        untargeted=Suspect(
            ANY_OTHER, {shape: searcher.tried(untargeted.triggers[shape], ANY_OTHER)}
        ),
        untargeted_ratio=float(np.exp(ease - easiest)) if comparable else None,
        unreached=float(np.mean([not found.reached for found in sweep.found.values()])),
        minutes_for_all=model.classes * sweep.class_seconds / 60,
        usual_sizes={
            name: float(np.exp(-np.median([eases[index][name] for index in ranked[1:]])))
            for name in eases[ranked[0]]
            if name != MARGIN
        },
    )
