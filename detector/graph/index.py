"""Look-ups in an ONNX graph, and the kinds of op that several passes care about."""

from collections.abc import Iterator, Mapping
from typing import Any

import onnx

CONVOLUTIONS = frozenset({"Conv", "ConvInteger", "ConvTranspose", "FusedConv", "QLinearConv"})
_LAYERS = (
    CONVOLUTIONS
    | {"Einsum", "FusedGemm", "FusedMatMul", "Gemm", "MatMul"}
    | {"DynamicQuantizeMatMul", "MatMulInteger", "MatMulIntegerToFloat", "MatMulNBits"}
    | {"QGemm", "QLinearMatMul"}
    | {"DynamicQuantizeLSTM", "GRU", "LSTM", "RNN"}
)
_SHAPE_READERS = frozenset({"Shape", "Size"})

RESHAPES = frozenset({"Flatten", "Reshape", "Squeeze", "Unsqueeze"})
PASS_THROUGH = frozenset({"Cast", "Dropout", "Identity"})


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}


def walk(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    """The node, and every node in its branches and loop bodies."""
    yield node
    for entry in node.attribute:
        for inner in entry.g.node:
            yield from walk(inner)


def reads(node: onnx.NodeProto) -> list[str]:
    """The tensors that the node reads, in its branches and loop bodies too."""
    return [name for inner in walk(node) for name in inner.input if name]


def renamed(node: onnx.NodeProto, names: Mapping[str, str]) -> onnx.NodeProto:
    """A copy of the node that reads and writes tensors by their new names."""
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    for inner in walk(copy):
        inner.ClearField("name")  # Node names must be unique or absent.
        inner.input[:] = [names.get(name, name) for name in inner.input]
        inner.output[:] = [names.get(name, name) for name in inner.output]
        for entry in inner.attribute:
            for value in entry.g.output:
                value.name = names.get(value.name, value.name)
    return copy


class GraphIndex:
    """An index of a graph: the node that produces each tensor, and which tensors are live.

    A live tensor depends on the guarded input's values, and not only on its shape.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self.producer = {name: node for node in self.nodes for name in node.output if name}
        self.live = {value.name for value in graph.input[:1]}
        for node in self.nodes:
            if node.op_type not in _SHAPE_READERS and not self.live.isdisjoint(reads(node)):
                self.live.update(name for name in node.output if name)

    def data_input(self, node: onnx.NodeProto) -> str:
        """The node's first live input."""
        return next(name for name in reads(node) if name in self.live)

    def is_weighted(self, node: onnx.NodeProto) -> bool:
        """Whether the node is a layer: it applies learned weights to one live tensor."""
        if node.op_type in ("Loop", "Scan"):  # A recurrent layer may be written as a loop.
            inner = any(step.op_type in _LAYERS for step in walk(node))
            return inner and not self.live.isdisjoint(reads(node))
        if node.op_type not in _LAYERS:
            return False
        # Attention multiplies two live tensors, and is no layer. QLinearMatMul has a scale and a
        # zero point between its two operands.
        operands = node.input[:4:3] if node.op_type == "QLinearMatMul" else node.input[:2]
        return sum(name in self.live for name in operands) == 1 < len(operands)

    def upstream(self, *tensors: str) -> list[onnx.NodeProto]:
        """The nodes that the tensors depend on, in the graph's order."""
        needed = set(tensors)
        nodes = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(reads(node))
                nodes.append(node)
        return nodes[::-1]
