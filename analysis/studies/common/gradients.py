"""A classifier in torch, as a function of unit-space rows and, for training, of its weights."""

from collections.abc import Mapping
from dataclasses import replace

import onnx
from torch import Tensor

from ....detector.errors import InputError, NoGradientsError
from ....detector.probe.statistics import statistics_in_graph
from ....toolkit.attacks.base import Differentiable as View
from ....toolkit.autodiff.torch_graph import TorchGraph
from ....toolkit.data.domain import Domain
from .classifier import Classifier


class Differentiable:
    def __init__(
        self, classifier: Classifier, domain: Domain, graph: onnx.ModelProto | None = None
    ) -> None:
        """`graph` is the classifier's, less the weights that each call will give."""
        self.classifier, self.domain, inner = classifier, domain, classifier.inner
        try:
            self.victim = inner.differentiable(domain)
            self._tapped = inner.differentiable(domain, neurons=True)
        except NoGradientsError as error:
            raise InputError(
                f"this study needs gradients, and {classifier.name} has none: {error}. "
                "nccr study coverage works without them"
            ) from error
        assert isinstance(self.victim.network, TorchGraph)
        self.device, spec = self.victim.network.device, inner.model_spec
        self.rounded = self.victim.rounded
        self._network = TorchGraph(
            inner.with_means([spec.logits], graph).model,
            inner.model.weights,
            statistics_in_graph(spec, copies=False).logits,
            spec,
            batched=inner.batched,
            device=self.device,
        )
        self._plain = View(self._network, replace(domain, eight_bit=False))
        self._tapped.domain = self._plain.domain

    def logits(self, unit: Tensor, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        self._network.feed = lambda x: weights or {}
        return self._plain(unit)

    def read(self, unit: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, neurons], and the logits."""
        both, classes = self._tapped(unit), self.classifier.model_spec.classes
        return both[:, classes:], both[:, :classes]
