"""A classifier whose weights are torch tensors, which can be trained or changed."""

import torch
from torch import Tensor

from ..attacks.base import Network
from ..classifier import Classifier
from ..data.domain import Domain
from .weights import trainable_weights, without

Weights = dict[str, Tensor]

_LEAST_RMS = 0.02
"""A floor on a tensor's RMS, so that biases of 0 are trained too."""


class TunableModel:
    """Raises `InputError` if the model has no weights that could be changed."""

    def __init__(self, classifier: Classifier, domain: Domain) -> None:
        stored = trainable_weights(classifier.model, classifier.model_spec.logits.name)
        start = {name: torch.tensor(values, dtype=torch.float32) for name, values in stored.items()}
        graph = without(classifier.model.proto, stored)
        self._model = classifier.differentiable(domain, graph=graph, feed=lambda x: start)
        self.start = {name: weight.to(self._model.device) for name, weight in start.items()}
        """The model's own weights."""
        self.sizes = [max(float(w.square().mean().sqrt()), _LEAST_RMS) for w in start.values()]
        """Each tensor's RMS. Steps are sized by it, since exporters fold scales into weights."""

    def with_weights(self, weights: Weights) -> Network:
        def network(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return self._model.unrounded(unit, fed=weights)

        return network
