"""A three-layer perceptron that has learned one family of attacks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..features import Features
from ..tensors import Array
from .base import project


@dataclass(frozen=True)
class MlpHead:
    """Weights are [outputs, inputs]."""

    kind: ClassVar[str] = "mlp"
    reason: ClassVar[str] = "adversarial"

    weights_1: Array
    bias_1: Array
    weights_2: Array
    bias_2: Array
    weights_3: Array

    def score(self, features: Features) -> Array:
        hidden = np.maximum(project(features.vector, self.weights_1) + self.bias_1, 0)
        hidden = np.maximum(project(hidden, self.weights_2) + self.bias_2, 0)
        return project(hidden, self.weights_3)[:, 0]
