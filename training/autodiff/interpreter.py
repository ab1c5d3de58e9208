"""Evaluate an ONNX graph with torch ops."""

from collections.abc import Sequence

import onnx
import torch

from ...detector.graph.index import GraphIndex, attributes
from ...detector.graph.load import opset_of
from .ops import OPS, Node, NoGradientsError, to_tensor


class Interpreter:
    """Computes one tensor of a model from the model's one input."""

    def __init__(self, model: onnx.ModelProto, output: str) -> None:
        nodes = GraphIndex(model.graph).upstream(output)
        unknown = {n.op_type for n in nodes if n.op_type not in OPS or n.domain not in _DOMAINS}
        if unknown:
            raise NoGradientsError(f"the interpreter lacks these ops: {', '.join(sorted(unknown))}")
        self._input = model.graph.input[0].name
        self._output = output
        self._constants = {tensor.name: to_tensor(tensor) for tensor in model.graph.initializer}
        self._steps: list[_Step] = []
        for node in nodes:
            step = _Step(node, opset_of(model))
            if all(name in self._constants for name in node.input if name):
                step.run(self._constants)
            else:
                self._steps.append(step)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        values = self._constants | {self._input: x}
        for step in self._steps:
            step.run(values)
        return values[self._output]


_DOMAINS = ("", "ai.onnx")


class _Step:
    def __init__(self, node: onnx.NodeProto, opset: int) -> None:
        self._op_type = node.op_type
        self._node = Node(attributes(node), opset, len(node.output))
        self._inputs: Sequence[str] = list(node.input)
        self._outputs: Sequence[str] = list(node.output)

    def run(self, values: dict[str, torch.Tensor]) -> None:
        try:
            inputs = [values[name] if name else None for name in self._inputs]
            results = OPS[self._op_type](self._node, *inputs)
        except (RuntimeError, TypeError, ValueError, IndexError, KeyError) as error:
            raise NoGradientsError(
                f"the interpreter cannot run this form of {self._op_type}: {error}"
            ) from error
        if isinstance(results, torch.Tensor):
            results = (results,)
        # Optional outputs, such as Dropout's mask, are not computed.
        values.update(zip(self._outputs, results, strict=False))
