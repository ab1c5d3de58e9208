"""A three-layer perceptron that has learned the attacks that `fit` ran."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..features import Features
from ..tensors import Array
from .base import project


@dataclass(frozen=True)
class MlpHead:
    """Weights are [outputs, inputs], and the last layer's are one vector."""

    kind: ClassVar[str] = "mlp"
    reason: ClassVar[str] = "adversarial"

    weights_1: Array
    floor_1: Array
    weights_2: Array
    floor_2: Array
    weights_3: Array

    @staticmethod
    def of(w1: Array, b1: Array, w2: Array, b2: Array, w3: Array) -> "MlpHead":
        """From an ordinary ReLU network, whose score it gives up to a constant.

        `relu(h + b)` is `max(h, -b) + b`, and that last `b` moves into the next layer's bias.
        """
        return MlpHead(w1, -b1, w2, -(b2 + w2 @ b1), w3)

    def score(self, features: Features) -> Array:
        hidden = np.maximum(project(features.vector, self.weights_1), self.floor_1)
        hidden = np.maximum(project(hidden, self.weights_2), self.floor_2)
        score: Array = np.vecdot(hidden, self.weights_3)
        return score
