"""The opinion head. It learns from no attack, so it cannot have learnt only the usual ones.

A model that errs by itself is unsure, and one that is attacked or triggered is sure.
"""

from dataclasses import dataclass

from ..features import Features, divergence
from ..graph.symbols import Symbol
from .base import Head


@dataclass(frozen=True)
class DisagreementHead(Head):
    """Scores a row by how far the model's answer is from the second opinion's."""

    reason = "adversarial"
    # Two models that are always sure differ by 1e-38, and a scale that fine would overflow.
    resolution = 1e-3

    def score(self, features: Features) -> Symbol:
        return divergence(features.statistics.logits, features.statistics.opinion)
