"""Add nodes to a copy of a model, in the form that the model's own opset expects."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..tensors import Array
from .load import opset_of

_AXES_AS_INPUT_FROM = 18
_LIMITS_AS_INPUTS_FROM = _PADS_AS_INPUT_FROM = 11


class GraphEditor:
    """Every tensor that it names begins with `nccr/`."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        self.graph = self.model.graph
        self._opset = opset_of(model)
        self._numbers = count(len(self.graph.node) + len(self.graph.initializer))

    def constant(self, value: Array) -> str:
        name = f"nccr/constant_{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def integers(self, values: Sequence[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def add(self, op: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Append a node and return the name of its output."""
        name = name or f"nccr/{op}_{next(self._numbers)}"
        self.graph.node.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def cast(self, tensor: str, source: str, target: str) -> str:
        if source == target:
            return tensor
        return self.add("Cast", tensor, to=helper.np_dtype_to_tensor_dtype(np.dtype(target)))

    def reshape(self, tensor: str, shape: Sequence[int], *, name: str | None = None) -> str:
        return self.add("Reshape", tensor, self.integers(shape), name=name)

    def clip(self, tensor: str, low: float, high: float) -> str:
        """`tensor` is float32."""
        if self._opset < _LIMITS_AS_INPUTS_FROM:
            return self.add("Clip", tensor, min=float(low), max=float(high))
        return self.add("Clip", tensor, *(self.constant(np.array(v, "f")) for v in (low, high)))

    def pad_edges(self, tensor: str, widths: Sequence[int]) -> str:
        """Repeat the first and the last value of each axis."""
        pads = [*widths, *widths]
        if self._opset < _PADS_AS_INPUT_FROM:
            return self.add("Pad", tensor, pads=pads, mode="edge")
        return self.add("Pad", tensor, self.integers(pads), mode="edge")

    def mean(self, tensor: str, axes: Sequence[int]) -> str:
        """Average over `axes`, and drop them."""
        if self._opset >= _AXES_AS_INPUT_FROM:
            return self.add("ReduceMean", tensor, self.integers(axes), keepdims=0)
        return self.add("ReduceMean", tensor, axes=axes, keepdims=0)

    def expose(self, tensors: Iterable[str]) -> None:
        """Make tensors outputs of the graph. The runtime infers their types."""
        known = {value.name for value in self.graph.output}
        for name in dict.fromkeys(tensors):
            if name not in known:
                self.graph.output.add(name=name)
