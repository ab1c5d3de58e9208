"""A classifier whose weights are torch tensors, which can be trained or changed."""

from math import cos, pi

import onnx
import torch
from torch import Tensor

from ..attacks.base import Network
from ..classifier import Classifier
from ..data.domain import Domain
from .weights import trainable_weights, without

Weights = dict[str, Tensor]

_LEAST_RMS = 0.02
"""A floor on a tensor's RMS, so that biases of 0 are trained too."""
_WARM_UP = 0.1
"""The share of the steps over which the learning rate rises from 0."""


class TunableModel:
    """Raises `InputError` if the model has no weights that could be changed."""

    def __init__(
        self,
        classifier: Classifier,
        domain: Domain,
        graph: onnx.ModelProto | None = None,
        fed: Weights | None = None,
    ) -> None:
        """`graph` may be an edited copy of the model's, which also reads the tensors `fed`."""
        stored = trainable_weights(classifier.model, classifier.model_spec.logits.name)
        start = {name: torch.tensor(values, dtype=torch.float32) for name, values in stored.items()}
        graph, usual = without(graph or classifier.model.proto, stored), start | (fed or {})
        self.view = classifier.differentiable(domain, graph=graph, feed=lambda x: usual)
        self.start = {name: weight.to(self.view.device) for name, weight in start.items()}
        """The model's own weights."""
        self._sizes = [max(float(w.square().mean().sqrt()), _LEAST_RMS) for w in start.values()]
        """Each tensor's RMS. Steps are sized by it, since exporters fold scales into weights."""

    def set_rates(
        self, optimiser: torch.optim.Optimizer, rate: float, step: int, steps: int
    ) -> None:
        """A cosine schedule, whose steps count from 1. Each tensor has a group of its own."""
        level = min(step / (_WARM_UP * steps), 1) * (1 + cos(pi * step / (steps + 1))) / 2
        for group, size in zip(optimiser.param_groups, self._sizes, strict=True):
            group["lr"] = rate * size * level

    def with_weights(self, weights: Weights) -> Network:
        def network(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return self.view.unrounded(unit, fed=weights)

        return network
