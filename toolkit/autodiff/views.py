"""Differentiable views of a classifier, and of a whole detector."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import onnx
import torch
from torch import Tensor

from ...detector.bundle.contents import Bundle
from ...detector.graph.noisy_copies import NOISE, as_inputs, take_noise
from ...detector.graph.symbols import Symbol, concat
from ...detector.probe.opinion import OPINION
from ...detector.probe.statistics import LayerStatistics, statistics_in_graph
from ...detector.runtime.devices import choose
from ...detector.tensors import Array, fit_to
from ..attacks.base import Differentiable
from ..data.domain import Domain
from .device import on_best_device
from .torch_graph import Feed, TorchGraph

if TYPE_CHECKING:
    from ..classifier import Classifier

# On the heads' common scale, where 1 is a factor of e in the false-alarm rate.
_ABSOLUTE, _RELATIVE = 0.5, 0.1
_OPINION_TOLERANCE = 0.15
"""As a share of the largest logit. It is loose enough for a quantised model."""


def differentiate(
    classifier: "Classifier",
    graph: onnx.ModelProto,
    output: Symbol,
    domain: Domain,
    expected: Array,
    *,
    atol: float,
    rtol: float = 0,
    feed: Feed | None = None,
    opinion: Callable[..., Tensor] | None = None,
) -> Differentiable:
    """`output` of a graph that was made from the classifier's, on the best device that works.

    On the classifier's sample, its first columns must be what onnxruntime gives: `expected`.
    """

    def build(device: torch.device) -> TorchGraph:
        spec, weights, batched = classifier.model_spec, classifier.model.weights, classifier.batched
        network = TorchGraph(
            graph, weights, output, spec, batched=batched, feed=feed, opinion=opinion, device=device
        )
        network.verify(classifier.sample, expected, atol=atol, rtol=rtol)
        return network

    target = choose(classifier.runtime.device)
    network = on_best_device(build, target)
    return Differentiable(network, domain, target, network.device)


def differentiate_detector(
    bundle: Bundle,
    classifier: "Classifier",
    statistics: LayerStatistics,
    domain: Domain,
    *,
    fresh_noise: bool = False,
) -> Differentiable:
    """Gives each head's score, a screen's last, and then the logits.

    `statistics` are the bundle's own of the classifier's sample. With `fresh_noise` each call has
    other noise, as it must for an attacker who does not know the secret pattern.
    """
    plan, graph = bundle.probe, onnx.load_from_string(bundle.probe.graph)
    constant, verified = take_noise(graph.graph), False

    opinion = None
    if plan.opinion:
        own, batched = onnx.load_from_string(plan.opinion.graph), plan.opinion.batched
        opinion = differentiate(
            replace(classifier, batched=batched),
            own,
            Symbol.named(OPINION),
            domain,
            statistics.opinion,
            atol=_OPINION_TOLERANCE * np.abs(statistics.opinion).max(),
        ).network

    def noise(x: Tensor) -> dict[str, Tensor]:
        patterns = constant
        if plan.noise is not None:
            patterns = {
                NOISE: as_inputs(plan.model_spec.input, fit_to(plan.noise, (*x.shape[1:],)))
            }
        own = {name: torch.tensor(pattern).float() for name, pattern in patterns.items()}
        if fresh_noise and verified:
            return {name: value * torch.randn_like(value).sign() for name, value in own.items()}
        return own

    seen = statistics_in_graph(plan.model_spec)
    output = concat(bundle.scorer.head_scores(seen), seen.logits)
    expected = bundle.scorer.head_scores(statistics.symbols()).numpy()
    view = differentiate(
        replace(classifier, batched=plan.route.batched),
        graph,
        output,
        domain,
        expected,
        atol=_ABSOLUTE,
        rtol=_RELATIVE,
        feed=noise,
        opinion=opinion,
    )
    verified = True
    return view
