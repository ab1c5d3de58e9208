"""Let a model take any number of rows.

Afterwards no declared shape, and no constant Reshape of the input's values, fixes the batch size.
A batch size can hide elsewhere too, so the caller must verify the result.
"""

from collections import Counter
from collections.abc import Sequence
from math import prod

import onnx
from onnx import numpy_helper

from ..tensors import TensorSpec
from .editor import GraphEditor
from .index import GraphIndex, attributes, walk

_MOST_AXES = 8
_RECURRENT = ("GRU", "LSTM", "RNN")


def free_batch_axis(
    model: onnx.ModelProto, inputs: Sequence[TensorSpec], declared_batch: int
) -> onnx.ModelProto:
    editor = GraphEditor(model)
    graph = editor.graph
    for value, spec in zip(graph.input, inputs, strict=True):
        if spec.axis is not None:
            value.type.tensor_type.shape.dim[spec.axis].dim_param = "nccr_rows"
    del graph.value_info[:]
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")

    index = GraphIndex(graph)
    constants = _constants([graph])
    for node in index.nodes:
        if node.op_type == "Reshape" and node.input[0] in index.live and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).tolist()
            if shape[:1] == [declared_batch]:
                _free_reshape(editor, node, shape)
    return editor.model


def baked_batch_sizes(graph: onnx.GraphProto) -> list[int]:
    """The batch sizes that tracing may have left in the graph's constants, commonest first."""
    nodes = [inner for node in graph.node for inner in walk(node)]
    branches = [entry.g for node in nodes for entry in node.attribute if entry.HasField("g")]
    constants = _constants([graph, *branches])
    sizes = Counter(d.dim_value for out in graph.output for d in out.type.tensor_type.shape.dim[:1])
    for node in nodes:
        for position, tensor in enumerate(map(constants.get, node.input)):
            if tensor is None:
                continue
            if tensor.data_type == tensor.INT64 and prod(tensor.dims) <= _MOST_AXES:
                # A shape, or a part of one. Where time comes first, the batch is second.
                shape = numpy_helper.to_array(tensor).ravel().tolist()
                sizes.update(shape[: 2 if len(shape) == 3 else 1])
            elif node.op_type in _RECURRENT and position >= 5:  # An initial state.
                sizes.update(tensor.dims[1:2])
            elif node.op_type in ("Add", "Concat", "Mul") and prod(tensor.dims[1:]) > 1:
                sizes.update(tensor.dims[:1])  # A class token or a mask, repeated for each row.
    return [size for size, _ in sizes.most_common() if size > 1]


def _constants(graphs: Sequence[onnx.GraphProto]) -> dict[str, onnx.TensorProto]:
    constants = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
    for node in (node for graph in graphs for node in graph.node):
        if node.op_type == "Constant" and (tensor := attributes(node).get("value")):
            constants[node.output[0]] = tensor
    return constants


def _free_reshape(editor: GraphEditor, node: onnx.NodeProto, shape: list[int]) -> None:
    # Only one size may be inferred. A 0 copies the batch from the input instead,
    # unless `allowzero`, Reshape's one attribute, is set.
    node.input[1] = editor.integers([0 if -1 in shape else -1, *shape[1:]])
    del node.attribute[:]
