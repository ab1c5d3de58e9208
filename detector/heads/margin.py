"""The margin head. Minimal attacks stop as soon as they cross a boundary, so two classes tie."""

from dataclasses import dataclass

from ..features import Features
from ..graph.symbols import Symbol
from .base import Head


@dataclass(frozen=True)
class MarginHead(Head):
    """Scores a row by how narrowly the winning class leads."""

    reason = "adversarial"

    def score(self, features: Features) -> Symbol:
        return -features.log_margin
