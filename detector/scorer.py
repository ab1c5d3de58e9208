"""From the probe's readings to one score a row.

The last steps loop over rows in plain Python. A model run empties the CPU's caches, after which
each NumPy call costs several microseconds, and that shows on a request of one row.
"""

from dataclasses import dataclass
from math import inf, isfinite

import numpy as np

from .features import FeatureMap
from .heads.base import Head
from .heads.range import RangeGate
from .probe.readings import Readings


@dataclass(frozen=True)
class ScaledHead:
    """A head whose `(score - tail_start) / tail_scale` compares with the other heads'."""

    name: str
    head: Head
    tail_start: float
    tail_scale: float


@dataclass(frozen=True)
class Scorer:
    features: FeatureMap
    heads: tuple[ScaledHead, ...]
    gate: RangeGate

    @property
    def reasons(self) -> set[str]:
        return {self.gate.reason, *(scaled.head.reason for scaled in self.heads)}

    @np.errstate(all="ignore")  # `score` deals with overflow.
    def head_scores(self, readings: Readings) -> list[list[float]]:
        """[heads][rows], on the common scale."""
        features = self.features.apply(readings)
        return [
            [(score - h.tail_start) / h.tail_scale for score in h.head.score(features).tolist()]
            for h in self.heads
        ]

    def score(self, readings: Readings) -> tuple[list[float], list[str]]:
        """Each row's highest head score, and that head's reason.

        A row out of range, or one on which a head overflowed, scores infinity: a NaN compares
        as false with any threshold, and must not pass for that.
        """
        scores, reasons = [], []
        for tripped, *row in zip(
            self.gate.trips(readings.lowest, readings.highest),
            *self.head_scores(readings),
            strict=True,
        ):
            if tripped or not isfinite(sum(row)):
                scores.append(inf)
                reasons.append(self.gate.reason)
            else:
                scores.append(max(row))
                reasons.append(self.heads[row.index(scores[-1])].head.reason)
        return scores, reasons
