"""From the probe's readings to one score a row.

The last steps loop over rows in plain Python. A model run empties the CPU's caches, after which
each NumPy call costs several microseconds, and that shows on a request of one row.
"""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from .calibration import Scored
from .features import FeatureMap, Features, glance_features
from .heads.base import Head
from .heads.range import RangeGate
from .probe.statistics import CleanStatistics, LayerStatistics


@dataclass(frozen=True)
class ScaledHead:
    """A head whose `(score - tail_start) / tail_scale` compares with the other heads'."""

    name: str
    head: Head
    tail_start: float
    tail_scale: float


@dataclass(frozen=True)
class Screen:
    """Heads that need only the clean pass. A row that scores over `limit` is in doubt."""

    lead_scale: float
    heads: tuple[ScaledHead, ...]
    limit: float
    doubted: float
    """The share of clean rows that `limit` was set to leave in doubt."""

    @np.errstate(all="ignore")
    def head_scores(self, glance: CleanStatistics) -> list[list[float]]:
        return _scaled(self.heads, glance_features(glance, self.lead_scale))

    def score(self, glance: CleanStatistics, gate: RangeGate) -> tuple[list[float], list[str]]:
        return _highest(self.heads, self.head_scores(glance), gate, glance)


@dataclass(frozen=True)
class Scorer:
    features: FeatureMap
    heads: tuple[ScaledHead, ...]
    gate: RangeGate
    screen: Screen | None = None

    @property
    def reasons(self) -> set[str]:
        return {self.gate.reason, *(scaled.head.reason for scaled in self.heads)}

    @np.errstate(all="ignore")  # `_highest` deals with overflow.
    def head_scores(self, statistics: LayerStatistics) -> list[list[float]]:
        """[heads][rows], on the common scale."""
        return _scaled(self.heads, self.features.apply(statistics))

    def score(self, statistics: LayerStatistics) -> tuple[list[float], list[str]]:
        """Each row's highest head score, and that head's reason.

        A row that the screen does not doubt keeps the screen's, as it would without a second pass.
        """
        scores, reasons = _highest(self.heads, self.head_scores(statistics), self.gate, statistics)
        if self.screen:
            for row, first in enumerate(
                zip(*self.screen.score(statistics, self.gate), strict=True)
            ):
                if first[0] <= self.screen.limit:
                    scores[row], reasons[row] = first
        return scores, reasons

    def scored(self, statistics: LayerStatistics) -> Scored:
        return Scored(np.array(self.score(statistics)[0]), statistics.logits.argmax(axis=1))


def _scaled(heads: tuple[ScaledHead, ...], features: Features) -> list[list[float]]:
    return [
        [(score - h.tail_start) / h.tail_scale for score in h.head.score(features).tolist()]
        for h in heads
    ]


def _highest(
    heads: tuple[ScaledHead, ...],
    by_head: list[list[float]],
    gate: RangeGate,
    seen: CleanStatistics,
) -> tuple[list[float], list[str]]:
    """A row out of range, or one on which a head overflowed, scores infinity.

    A NaN compares as false with any threshold, and must not pass for that.
    """
    scores, reasons = [], []
    for tripped, *row in zip(gate.trips(seen.lowest, seen.highest), *by_head, strict=True):
        if tripped or not isfinite(sum(row)):
            scores.append(inf)
            reasons.append(gate.reason)
        else:
            scores.append(max(row))
            reasons.append(heads[row.index(scores[-1])].head.reason)
    return scores, reasons
