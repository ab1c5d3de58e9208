"""How far the last layers' activations lie from those of the predicted class.

Only bundles from format 1 have this head. `fit` makes a `DirectionHead` in its place.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..features import Features
from ..tensors import Array
from .base import project


@dataclass(frozen=True)
class ProfileHead:
    """The Mahalanobis distance, under one covariance for all classes."""

    kind: ClassVar[str] = "profile"
    reason: ClassVar[str] = "atypical"

    means: Array
    """[classes, width], over the last `width` channels."""
    whitening: Array
    """[width, width]."""

    def score(self, features: Features) -> Array:
        late = features.statistics.activation[:, -self.means.shape[1] :]
        white = project(late - self.means[features.winner], self.whitening)
        distance: Array = np.sqrt(np.vecdot(white, white))
        return distance
