"""Pass: let the model take any number of rows.

Leaves true: no declared shape, and no constant Reshape of a live tensor, fixes the batch.
A batch size can hide elsewhere too, so the result holds only once it has been verified.
"""

from collections.abc import Sequence

import onnx
from onnx import numpy_helper

from ..tensors import TensorSpec
from .editor import GraphEditor
from .index import GraphIndex, attributes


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
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in index.nodes:
        if node.op_type == "Constant" and (tensor := attributes(node).get("value")):
            constants[node.output[0]] = tensor
        if node.op_type == "Reshape" and node.input[0] in index.live and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).tolist()
            if shape[:1] == [declared_batch]:
                _free_reshape(editor, node, shape)
    return editor.model


def _free_reshape(editor: GraphEditor, node: onnx.NodeProto, shape: list[int]) -> None:
    # Only one size may be inferred. A 0 copies the batch from the input instead,
    # unless `allowzero`, Reshape's one attribute, is set.
    node.input[1] = editor.integers([0 if -1 in shape else -1, *shape[1:]])
    del node.attribute[:]
