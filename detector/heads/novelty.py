"""How unlike harmless rows all the neurons are, and their answers to the nudge.

It learns from no attack, so it is the head that stands behind the MLP on a new kind.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..features import Features
from ..tensors import Array
from .base import project


@dataclass(frozen=True)
class NoveltyHead:
    """A squared Mahalanobis distance, under a covariance that is round but for a few axes."""

    kind: ClassVar[str] = "novelty"
    reason: ClassVar[str] = "atypical"

    mean: Array
    """[width], over the vector's first columns."""
    deviation: Array
    axes: Array
    """[axes, width]. Each one's squared length is the share of a step along it that is excused."""

    def score(self, features: Features) -> Array:
        standard = (features.vector[:, : len(self.mean)] - self.mean) / self.deviation
        excused = project(standard, self.axes)
        distance: Array = np.vecdot(standard, standard) - np.vecdot(excused, excused)
        return distance
