"""The pattern head of a table. It learns from no attack, so it backs up the columns head."""

from dataclasses import dataclass

from ..features import Features
from ..graph.symbols import Symbol, concat
from ..tensors import Array
from .base import Head

_IMPOSSIBLE = 1e6
"""Multiplies how far a value is from any that its column can have."""
_LARGEST = 1e15
"""A sum of such values' squares is still finite in float32."""


@dataclass(frozen=True)
class PatternHead(Head):
    """The log of a row's squared Mahalanobis distance from its predicted class, less the usual.

    A value that its column cannot have, such as a count of 2.4 or of -1, lies very far away.
    """

    reason = "atypical"
    stored_as = ("means", "whitening", "usual", "whole", "floors", "ceilings", "spreads")

    means: Array
    """[classes, columns]."""
    whitening: Array
    """[columns, columns], for all classes."""
    usual: Array
    """[classes, 1]: the usual log distance in each."""
    whole: Array
    """[columns]: 1 for a column of whole numbers, and otherwise 0."""
    floors: Array
    """[columns]: the least that each can be, or a number far below all its values."""
    ceilings: Array
    spreads: Array
    """[columns]: their standard deviations."""

    def score(self, features: Features) -> Symbol:
        values = features.statistics.values.clip(-_LARGEST, _LARGEST)
        white = (values - features.winner.lookup(self.means)) @ self.whitening.T
        fraction = (values - (values + 0.5).apply("Floor")).apply("Abs") * self.whole
        beyond = (-values + self.floors).relu() + (values - self.ceilings).relu()
        impossible = concat(fraction, beyond / self.spreads).sum() * _IMPOSSIBLE
        distance = white.clip(-_LARGEST, _LARGEST).sum_of_squares() + impossible + 1e-6
        return distance.log() - features.winner.lookup(self.usual)
