"""The attack head, which has learnt the attacks that `fit` ran."""

from dataclasses import dataclass

from ..features import Features
from ..graph.symbols import Symbol
from ..tensors import Array
from .base import Head


@dataclass(frozen=True)
class MlpHead(Head):
    """A three-layer perceptron on the feature vector, whose hidden layers are `max(W x, floor)`.

    Weights are [outputs, inputs], and the last layer's are one vector.
    """

    reason = "adversarial"
    stored_as = ("weights_1", "floor_1", "weights_2", "floor_2", "weights_3")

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

    def score(self, features: Features) -> Symbol:
        # This is the ReLU network again, since a runtime fuses each of its layers into one kernel.
        hidden = features.vector.linear(self.weights_1, -self.floor_1).relu()
        hidden = hidden.linear(self.weights_2, self.weights_2 @ self.floor_1 - self.floor_2).relu()
        return hidden.linear(self.weights_3[None], self.weights_3[None] @ self.floor_2)
