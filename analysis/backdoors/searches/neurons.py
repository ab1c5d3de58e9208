"""Turn a model's neurons up and down, in place of changing its input.

A backdoor's neurons are near their threshold on clean rows too, whatever its trigger looks like
(Wu and Wang, 2021). So this finds warps and reflections, which no fixed pattern imitates.
"""

from collections.abc import Mapping
from math import prod

import onnx
import torch
from onnx import helper
from torch import Tensor

from ....detector.graph.index import GraphIndex
from ....detector.probe.trial import Trial
from ....toolkit.retraining.weights import past_the_front_end
from ..examined import ExaminedModel
from .triggers import Triggers

_LAYERS, _GAIN = ("Conv", "Gemm", "MatMul"), "nccr/gain/"
_DEPTH = 2 / 3
"""The share of the layers that is changed. Through the last ones, every class is easy to reach."""


Layers = Mapping[str, tuple[int, ...]]
"""The outputs of some layers, each with the shape of a tensor of one factor for each channel."""


class NeuronGains(Triggers):
    """A factor on each channel of some layers. The size is the RMS of its distance from 1.

    It holds one trigger at a time, since all the rows of a batch go through the same neurons.
    """

    steps = 25

    def __init__(self, model: ExaminedModel, layers: Layers) -> None:
        self._layers, self._widths = layers, [prod(shape) for shape in layers.values()]
        super().__init__(model, 1)
        self.largest = 2

    def _start(self, model: ExaminedModel, count: int) -> None:
        # From a larger size, a deep network's answers are chaotic and the search never settles.
        self.values, self.size = torch.zeros(1, sum(self._widths)), torch.full((1,), 0.025)

    def _on_planes(self, planes: Tensor) -> Tensor:
        return planes

    def strengthen(self, factor: float) -> None:
        """Gains stand for no real trigger, so they stay as they were found."""

    def fed(self) -> dict[str, Tensor]:
        parts = zip(
            self._layers.items(), torch.split(1 + self.values[0], self._widths), strict=True
        )
        return {_GAIN + name: part.view(shape) for (name, shape), part in parts}


def early_layers(model: ExaminedModel) -> Layers:
    """Empty for a model that computes in integers."""
    classifier, spec = model.classifier, model.classifier.model_spec
    index = GraphIndex(classifier.model.proto.graph)
    nodes = [
        node for node in past_the_front_end(index, spec.logits.name) if index.is_weighted(node)
    ]
    ops = {node.output[0]: node.op_type for node in nodes if node.op_type in _LAYERS}
    names = list(ops)[: int(_DEPTH * len(ops))]
    if not names:
        return {}
    seen = Trial(classifier.model, spec.inputs, names).run(model.rows[:1], spec.batch)
    return {
        name: (shape[1], *[1] * (len(shape) - 2)) if ops[name] == "Conv" else shape[-1:]
        for name, shape in ((name, seen[name].shape) for name in names)
    }


def with_gains(graph: onnx.ModelProto, layers: Layers) -> onnx.ModelProto:
    """A copy in which each of the layers is multiplied by a tensor that `NeuronGains` feeds."""
    changed, nodes = onnx.ModelProto(), []
    changed.CopyFrom(graph)
    for node in changed.graph.node:
        nodes.append(node)
        if (name := node.output[0]) in layers:
            node.output[0] = plain = f"nccr/plain/{name}"
            nodes.append(helper.make_node("Mul", [plain, _GAIN + name], [name]))
    del changed.graph.node[:]
    changed.graph.node.extend(nodes)
    return changed
