"""How far the last layer points from where it does for the predicted class.

A backdoor trigger reaches its class by a path that the class's real members do not take. A hard
clean row strays too, but the model is then unsure of it, so the margin sets how far is usual.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..features import Features
from ..tensors import Array
from .base import project

TINY = 1e-20
LENGTH_WEIGHT = 0.15
"""Of the squared length's logarithm, which stands beside the direction."""


@dataclass(frozen=True)
class DirectionHead:
    """The logarithm of a squared Mahalanobis distance, less its usual value."""

    kind: ClassVar[str] = "direction"
    reason: ClassVar[str] = "atypical"

    means: Array
    """[classes, width], of `polar` over the last `width - 1` channels."""
    whitening: Array
    """[width, width], for all classes."""
    spreads: Array
    """[classes]: what is usual for each, since some classes are tighter than others."""
    log_margins: Array
    """Ascending. Between them `usual` is interpolated, and beyond them it is level."""
    usual: Array

    def score(self, features: Features) -> Array:
        late = polar(features.statistics.activation, self.means.shape[1] - 1)
        white = project(late - self.means[features.winner], self.whitening)
        usual = np.interp(features.log_margin, self.log_margins, self.usual)
        usual += self.spreads[features.winner]
        excess: Array = np.log(np.vecdot(white, white) + TINY) - usual
        return excess


def polar(activation: Array, channels: int) -> Array:
    """The last channels as a unit vector, and then their length.

    Taken as they are, long vectors scatter widely, and a trigger hides in that scatter.
    """
    late = activation[:, -channels:]
    square = np.vecdot(late, late)[:, None] + TINY
    return np.concatenate([late / np.sqrt(square), LENGTH_WEIGHT * np.log(square)], axis=1)
