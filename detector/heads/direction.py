"""The profile head, which finds backdoor triggers.

A trigger reaches its class by a path that the class's real members do not take, so the last layer
points in an unusual direction. A hard clean row strays too, but the model is then unsure of it, so
the margin sets how far a row usually strays.
"""

from dataclasses import dataclass

import numpy as np

from ..features import Features
from ..graph.symbols import Symbol, concat
from ..tensors import Array
from .base import Head

TINY = 1e-20
_LENGTH_WEIGHT = 0.15
"""Multiplies the logarithm of the squared length, which stands beside the direction."""


@dataclass(frozen=True)
class DirectionHead(Head):
    """The log of the squared Mahalanobis distance from the predicted class, less what is usual."""

    reason = "atypical"
    stored_as = ("means", "whitening", "spreads", "log_margins", "usual")

    means: Array
    """[classes, width], of `polar` over the last `width - 1` channels."""
    whitening: Array
    """[width, width], for all classes."""
    spreads: Array
    """[classes]: the usual log distance in each, since some classes are tighter than others."""
    log_margins: Array
    """Ascending. Between them `usual` is interpolated, and beyond them it is level."""
    usual: Array

    def score(self, features: Features) -> Symbol:
        late = polar(features.statistics.activation, self.means.shape[1] - 1)
        white = (late - features.winner.lookup(self.means)) @ self.whitening.T
        # Linear interpolation is a sum of ramps, one between each pair of margins.
        widths = np.maximum(np.diff(self.log_margins), 1e-9)
        ramps = ((features.log_margin - self.log_margins[:-1]) / widths).clip(0, 1)
        least = features.winner.lookup(self.spreads[:, None] + self.usual[0])
        usual = ramps.linear(np.diff(self.usual)[None], least)
        return (white.sum_of_squares() + TINY).log() - usual


def polar(activation: Symbol, channels: int) -> Symbol:
    """The last channels as a unit vector, and then their length.

    Taken as they are, long vectors scatter widely, and a trigger hides in that scatter.
    """
    late = activation.slice(-channels)
    square = late.sum_of_squares() + TINY
    return concat(late / square.sqrt(), square.log() * _LENGTH_WEIGHT)
