"""The novelty head. It learns from no attack, so it backs up the attack head on a new kind."""

from dataclasses import dataclass

from ..features import Features
from ..graph.symbols import Symbol
from ..tensors import Array
from .base import Head


@dataclass(frozen=True)
class NoveltyHead(Head):
    """The squared Mahalanobis distance of all the neurons' features from those of harmless rows.

    The covariance is spherical but for a few principal axes, along which harmless rows vary more.
    """

    reason = "atypical"
    stored_as = ("mean", "deviation", "axes")

    mean: Array
    """[width], over the feature vector's first columns."""
    deviation: Array
    axes: Array
    """[axes, width]. An axis's squared length is the share of a step along it to ignore."""

    def score(self, features: Features) -> Symbol:
        return self.distance(features.vector)

    def distance(self, vector: Symbol) -> Symbol:
        standard = (vector.slice(0, len(self.mean)) - self.mean) / self.deviation
        return standard.sum_of_squares() - (standard @ self.axes.T).sum_of_squares()
