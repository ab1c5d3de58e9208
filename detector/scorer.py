"""From the probe's readings to one score a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .features import FeatureMap
from .heads.base import Head
from .heads.range import RangeGate
from .probe.readings import Readings
from .tensors import Array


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

    @cached_property
    def reasons(self) -> Array:
        """Each head's reason, then the gate's."""
        return np.array([*(scaled.head.reason for scaled in self.heads), self.gate.reason])

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        starts, scales = np.array([(h.tail_start, h.tail_scale) for h in self.heads]).T
        return starts[:, None], scales[:, None]

    def head_scores(self, readings: Readings) -> Array:
        """[heads, rows], on the common scale."""
        starts, scales = self._tails
        with np.errstate(all="ignore"):  # `score` deals with overflow.
            features = self.features.apply(readings)
            raw = np.array([scaled.head.score(features) for scaled in self.heads])
            scores: Array = (raw - starts) / scales
        return scores

    def score(self, readings: Readings) -> tuple[Array, Array]:
        """The highest head's score, and its reason.

        A row out of range, or one on which any number overflowed, scores infinity: a NaN
        compares as false with any threshold, and must not pass for that.
        """
        by_head = self.head_scores(readings)
        score, loudest = by_head.max(axis=0), by_head.argmax(axis=0)
        broken = self.gate.trips(readings) | ~np.isfinite(by_head).all(axis=0)
        score[broken] = np.inf
        loudest[broken] = len(self.heads)
        return score, self.reasons[loudest]
