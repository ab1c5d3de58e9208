"""A classifier in torch, as a function of unit-space rows and, for training, of its weights."""

from collections.abc import Mapping
from functools import partial

import onnx
import torch
from torch import Tensor

from ....detector.batch import Batch
from ....detector.errors import InputError
from ....detector.graph.batch_axis import free_batch_axis
from ....detector.graph.reductions import Tap
from ....detector.runtime.devices import choose
from ....toolkit.attacks.base import Victim
from ....toolkit.autodiff.device import on_best_device
from ....toolkit.autodiff.interpreter import Interpreter
from ....toolkit.autodiff.network import Network, calls, two_or_more
from ....toolkit.autodiff.ops import NoGradientsError
from ....toolkit.autodiff.ops.registry import straight_through
from ....toolkit.data.domain import STEPS, Domain
from .classifier import Classifier


class Differentiable:
    def __init__(
        self, classifier: Classifier, domain: Domain, graph: onnx.ModelProto | None = None
    ) -> None:
        """`graph` is the classifier's, less the weights that each call will give."""
        self.classifier, self.domain = classifier, domain
        self._low, self._span = torch.tensor(domain.low), torch.tensor(domain.span)
        model_spec, target = classifier.model_spec, choose(classifier.runtime.device)
        try:
            network, self.device = on_best_device(self._verified, target)
        except NoGradientsError as error:
            raise InputError(
                f"this study needs gradients, and {classifier.name} has none: {error}. "
                "nccr study coverage works without them"
            ) from error
        self.victim = Victim(network, domain, target)
        graph = graph or classifier.model.proto
        if classifier.batched:
            graph = free_batch_axis(graph, model_spec.inputs, model_spec.batch)
        self._taps = (model_spec.logits, *model_spec.taps)
        names = [tap.name for tap in self._taps]
        self._interpreter = Interpreter(graph, names, classifier.model.weights, self.device)

    def rounded(self, unit: Tensor) -> Tensor:
        """As a client could send it."""
        eight_bit = self.domain.eight_bit
        return straight_through(unit, (unit * STEPS).round() / STEPS) if eight_bit else unit

    def logits(self, unit: Tensor, weights: Mapping[str, Tensor] | None = None) -> Tensor:
        return two_or_more(self._means(unit, weights, self._taps[:1])[0])

    def read(self, unit: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, neurons], and the logits."""
        logits, *layers = self._means(unit, None, self._taps)
        return torch.cat(layers, dim=1), two_or_more(logits)

    def _verified(self, device: torch.device) -> tuple[Network, torch.device]:
        own = self.classifier
        network = Network(own.model, own.model_spec, batched=own.batched, device=device)
        network.verify(Batch(own.trial), own.logits(own.trial))
        return network, device

    def _means(
        self, unit: Tensor, weights: Mapping[str, Tensor] | None, taps: tuple[Tap, ...]
    ) -> list[Tensor]:
        own, parts = self.classifier, []
        run = partial(self._interpreter.run, others=weights)
        x = self._low + unit * self._span
        for rows, _, count in calls(x, {}, own.model_spec, batched=own.batched):
            parts.append([_mean(*pair)[:count] for pair in zip(run(rows), taps, strict=False)])
        return [torch.cat(values) for values in zip(*parts, strict=True)]


def _mean(value: Tensor, tap: Tap) -> Tensor:
    value = value.float().movedim(max(tap.layout.find("n"), 0), 0) if value.ndim else value
    return value.reshape(-1, tap.before, tap.channels, tap.after).mean(dim=(1, 3))
