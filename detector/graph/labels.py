"""Read the class labels that scikit-learn's exporter builds in, and undo its ZipMap."""

import onnx
from onnx import helper, numpy_helper

from .index import attributes


def class_names(graph: onnx.GraphProto) -> tuple[str, ...]:
    """The labels in which the model looks up its predicted class, if it has any."""
    predictions = {node.output[0] for node in graph.node if node.op_type == "ArgMax"}
    tables = {t.name: t for t in graph.initializer if len(t.dims) == 1 and not t.external_data}
    for node in graph.node:
        labels = []
        if node.op_type == "ZipMap":
            settings = attributes(node)
            labels = settings.get("classlabels_strings") or settings.get("classlabels_int64s", [])
        elif node.op_type == "ArrayFeatureExtractor" and node.input[1] in predictions:
            table = tables.get(node.input[0])
            labels = [] if table is None else numpy_helper.to_array(table).tolist()
        if labels:
            return tuple(v.decode() if isinstance(v, bytes) else str(v) for v in labels)
    return ()


def unzip_maps(graph: onnx.GraphProto) -> None:
    """Give each ZipMap output as a tensor of the maps' values, which the protocol can carry."""
    unzipped = set()
    for node in graph.node:
        if node.op_type == "ZipMap":
            node.CopyFrom(helper.make_node("Identity", node.input, node.output, node.name))
            unzipped.add(node.output[0])
        elif node.op_type == "Identity" and node.input[0] in unzipped:
            unzipped.add(node.output[0])
    for value in (*graph.output, *graph.value_info):
        if value.name in unzipped:
            value.CopyFrom(helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, None))
