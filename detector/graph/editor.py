"""Add nodes to a copy of a model, in the form that the model's own opset expects."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..tensors import Array
from .load import opset_of

# Attributes that ONNX has turned into inputs: from which opset, and in which order.
_INPUTS_FROM: dict[str, tuple[int, *tuple[str, ...]]] = {
    "Clip": (11, "min", "max"),
    "Pad": (11, "pads"),
    "Slice": (10, "starts", "ends", "axes"),
    "TopK": (10, "k"),
    "ReduceSum": (13, "axes"),
    **{f"Reduce{name}": (18, "axes") for name in ("L1", "Max", "Mean", "Min", "SumSquare")},
}
_NUMBERED = re.compile(r"nccr/\w+_([0-9]{1,18})")


class GraphEditor:
    """A copy of a model, to add nodes to. Every tensor that it names begins with `nccr/`."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.graph = self.model.graph
        self._opset = opset_of(model)
        made = (name for node in self.graph.node for name in node.output)
        names = (*made, *(tensor.name for tensor in self.graph.initializer))
        used = (int(match[1]) for match in map(_NUMBERED.fullmatch, names) if match)
        self._numbers = count(max(used, default=0) + 1)

    @staticmethod
    def empty() -> "GraphEditor":
        graph, opset = helper.make_graph([], "nccr", [], []), helper.make_opsetid("", 18)
        return GraphEditor(helper.make_model(graph, opset_imports=[opset], ir_version=8))

    def add_input(self, name: str) -> str:
        """A float32 input of any shape."""
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        return name

    def constant(self, value: Array) -> str:
        name = f"nccr/constant_{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def integers(self, values: Sequence[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def add(self, op: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Append a node and return the name of its output. TopK also has `NAME/indices`.

        Give attributes as opset 7 has them. They become inputs where the model's opset says so.
        """
        name = name or f"nccr/{op}_{next(self._numbers)}"
        since, *moved = _INPUTS_FROM.get(op, (0,))
        for value in map(attributes.pop, moved if self._opset >= since else ()):
            is_float = isinstance(value, float)
            constant = np.array(value, np.float32) if is_float else np.array(value, "i8", ndmin=1)
            inputs += (self.constant(constant),)
        outputs = [name, f"{name}/indices"] if op == "TopK" else [name]
        self.graph.node.append(helper.make_node(op, inputs, outputs, name, **attributes))
        return name

    def cast(self, tensor: str, source: str, target: str) -> str:
        if source == target:
            return tensor
        return self.add("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))

    def reshape(self, tensor: str, shape: Sequence[int], *, name: str | None = None) -> str:
        return self.add("Reshape", tensor, self.integers(shape), name=name)

    def mean(self, tensor: str, axes: Sequence[int]) -> str:
        """Average over `axes`, and drop them."""
        return self.add("ReduceMean", tensor, axes=axes, keepdims=0)

    def expose(self, tensors: Iterable[str]) -> None:
        """Make tensors outputs of the graph. The runtime infers their types."""
        known = {value.name for value in self.graph.output}
        for name in dict.fromkeys(tensors):
            if name not in known:
                self.graph.output.add(name=name)
