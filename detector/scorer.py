"""From the probe's statistics to one score for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from .calibration import Scored
from .features import FeatureMap, Features, screen_features
from .graph.symbols import Symbol, concat, evaluate
from .heads.base import Head
from .probe.statistics import LayerStatistics
from .range_gate import RangeGate
from .reasons import ADVERSARIAL, ATYPICAL, AttackLikeness, has_few_outliers
from .tensors import Array

ATTACK_HEAD, PROFILE_HEAD = "attack", "profile"

_SMALLEST = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class ScaledHead:
    """A named head, whose `(score - tail_start) / tail_scale` compares with the other heads'."""

    name: str
    head: Head
    tail_start: float
    tail_scale: float


def on_common_scale(heads: Sequence[ScaledHead], features: Features) -> Symbol:
    """[rows, heads]: each head's score."""
    starts, scales = np.array([(each.tail_start, each.tail_scale) for each in heads], float).T
    scores: Symbol = (concat(*(each.head.score(features) for each in heads)) - starts) / scales
    return scores


@dataclass(frozen=True)
class Screen:
    """A fast bundle's heads that need only the clean pass.

    A row that scores over `limit` is in doubt, and gets the second pass and the other heads.
    """

    lead_scale: float
    heads: tuple[ScaledHead, ...]
    limit: float
    doubted: float
    """The share of clean rows that `limit` was set to leave in doubt."""


class Scores(NamedTuple):
    """What a set of heads makes of some rows."""

    heads: Sequence[ScaledHead]
    features: Features
    by_head: Symbol
    """[rows, heads], on their common scale."""
    highest: Symbol
    """[rows, 1]. Infinity or NaN where the range gate trips, or a head has overflowed."""
    source: Symbol
    """int64, [rows]: 0 for the range gate, or else 1 more than the highest head's index."""


@dataclass(frozen=True)
class Scorer:
    """The features, the heads and the range gate of a bundle."""

    classes: int
    features: FeatureMap
    heads: tuple[ScaledHead, ...]
    gate: RangeGate
    screen: Screen | None = None
    likeness: AttackLikeness | None = None

    @property
    def reasons(self) -> list[str]:
        """Every reason that it can give, after the "" of a row that is not flagged."""
        heads = self.heads + (self.screen.heads if self.screen else ())
        own = {self.gate.reason, ADVERSARIAL, *(scaled.head.reason for scaled in heads)}
        return ["", *sorted(own | {ATYPICAL} if self.likeness else own)]

    def reason(self, scores: Scores, values: Symbol) -> Symbol:
        """int64, [rows]: an index of `reasons`. `values` are the rows themselves, flattened."""
        usual = [self.gate.reason, *(scaled.head.reason for scaled in scores.heads)]
        # Each of two tests picks a half of this table.
        table = [*usual, ADVERSARIAL, *usual[1:]]
        place = scores.source + has_few_outliers(values, self.gate) * np.array(len(usual))
        if self.likeness and scores.heads is self.heads:
            attack = [scaled.name for scaled in self.heads].index(ATTACK_HEAD)
            unlike = self.likeness.is_unlike(scores.features, scores.by_head, attack)
            place = place + unlike * np.array(len(table))
            others = [ATYPICAL if reason == ADVERSARIAL else reason for reason in usual[1:]]
            table += [usual[0], *others, ADVERSARIAL, *others]
        return place.lookup(np.array([self.reasons.index(reason) for reason in table]))

    def scores(self, seen: LayerStatistics[Symbol]) -> Scores:
        return self._scores(self.heads, self.features.apply(seen, self.classes))

    def screen_scores(self, seen: LayerStatistics[Symbol]) -> Scores:
        assert self.screen
        features = screen_features(seen, self.classes, self.screen.lead_scale)
        return self._scores(self.screen.heads, features)

    def head_scores(self, seen: LayerStatistics[Symbol]) -> Symbol:
        """[rows, heads]. A screen's heads come last."""
        own = self.scores(seen).by_head
        return concat(own, self.screen_scores(seen).by_head) if self.screen else own

    def score(self, statistics: LayerStatistics) -> tuple[Array, Array]:
        """Each row's score as `check` gives it, and the name of the head that gave it."""
        seen = statistics.symbols()
        scores, names = self._evaluate(self.scores(seen))
        if self.screen:
            first, first_names = self._evaluate(self.screen_scores(seen))
            passed = first <= self.screen.limit
            return np.where(passed, first, scores), np.where(passed, first_names, names)
        return scores, names

    def doubts(self, statistics: LayerStatistics) -> Array:
        """Whether each row gets the second pass."""
        if not self.screen:
            return np.ones(len(statistics), bool)
        return self._evaluate(self.screen_scores(statistics.symbols()))[0] > self.screen.limit

    def scored(self, statistics: LayerStatistics) -> Scored:
        return Scored(self.score(statistics)[0], statistics.logits.argmax(axis=1))

    def _scores(self, heads: Sequence[ScaledHead], features: Features) -> Scores:
        by_head = on_common_scale(heads, features)
        excess = self.gate.excess(features.statistics.lowest, features.statistics.highest)
        # A total less itself is 0, unless a head or a feature has overflowed. Then it is NaN, which
        # is not less than anything. The features count too, since a ReLU may turn NaN into 0.
        total = by_head.sum() + features.vector.sum()
        valid = (excess + (total - total) < _SMALLEST).cast("int64")
        highest = by_head.max() + valid.lookup(np.array([inf, 0]))
        source = (by_head.argmax() + np.array(1)) * valid.reshape(-1)
        return Scores(heads, features, by_head, highest, source)

    def _evaluate(self, scores: Scores) -> tuple[Array, Array]:
        highest, source = evaluate(scores.highest, scores.source)
        names = np.array([self.gate.name, *(each.name for each in scores.heads)])
        return np.where(source > 0, highest[:, 0].astype(float), inf), names[source]
