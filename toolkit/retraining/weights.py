"""Find the weights that training may change, and put new ones into the user's own file.

Input scaling and a normalisation's statistics stay as they are. So does all that comes before a
logarithm, such as a spectrogram's filters, since one step could make its input negative.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

import onnx
from onnx import TensorProto, numpy_helper

from ...detector.errors import InputError
from ...detector.graph.index import GraphIndex, attributes, reads
from ...detector.graph.load import Model
from ...detector.graph.weights import to_array
from ...detector.tensors import Array

MAX_WEIGHT_BYTES = 2**30

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_QUANTISED = ("Quantize", "Dequantize", "QLinear", "Integer", "NBits", "QGemm")


def trainable_weights(model: Model, logits: str) -> dict[str, Array]:
    graph = model.proto.graph
    if any(word in node.op_type for node in graph.node for word in _QUANTISED):
        raise InputError(
            "a quantised model cannot be retrained; give the float model, and quantise the result"
        )
    if model.weights and len(model.weights) > MAX_WEIGHT_BYTES:
        raise InputError(
            f"the model has {len(model.weights) / 2**30:.1f} GiB of weights, and the limit for "
            f"retraining is {MAX_WEIGHT_BYTES // 2**30} GiB"
        )
    index, stored = GraphIndex(graph), _stored(graph)
    learnt = past_the_front_end(index, logits)
    inputs = {name for node in learnt for name in _learnt_inputs(index, node)}
    sources = inputs | {i for node in index.upstream(*inputs) for i in node.input}
    weights = {
        name: to_array(tensor, model.weights)
        for name, tensor in stored.items()
        if name in sources and tensor.data_type in _FLOATS and tensor.dims
    }
    if not weights:
        raise InputError("the model has no floating-point weights that could be retrained")
    return weights


def past_the_front_end(index: GraphIndex, logits: str) -> list[onnx.NodeProto]:
    """The nodes that lead to the logits, less those that lead to a logarithm."""
    nodes = index.upstream(logits)
    logarithms = (n.output[0] for n in nodes if n.op_type == "Log" and n.output[0] in index.live)
    front_end = {node.output[0] for node in index.upstream(*logarithms)}
    return [node for node in nodes if node.output[0] not in front_end]


def without(model: onnx.ModelProto, names: Collection[str]) -> onnx.ModelProto:
    """A copy of the graph without these constants, so that the trainer can feed them."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    for tensor in [t for t in bare.graph.initializer if t.name in names]:
        bare.graph.initializer.remove(tensor)
    for node in [n for n in bare.graph.node if n.op_type == "Constant" and n.output[0] in names]:
        bare.graph.node.remove(node)
    return bare


def with_weights(path: Path, weights: Mapping[str, Array]) -> bytes:
    """The file, with all its weights inside. Its graph, names and metadata do not change."""
    model = onnx.load(path, format="protobuf")
    put_weights(model, weights)
    return bytes(model.SerializeToString())


def put_weights(model: onnx.ModelProto, weights: Mapping[str, Array]) -> None:
    stored = _stored(model.graph)
    if missing := weights.keys() - stored.keys():
        raise InputError(
            f"the weight {min(missing)!r} lies inside a function of the model, so it cannot be "
            "written back; export the model with its weights as initializers"
        )
    for name, values in weights.items():
        dtype = onnx.helper.tensor_dtype_to_np_dtype(stored[name].data_type)
        stored[name].CopyFrom(numpy_helper.from_array(values.astype(dtype), stored[name].name))


def _stored(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    constants = (n for n in graph.node if n.op_type == "Constant" and "value" in attributes(n))
    return {t.name: t for t in graph.initializer} | {
        n.output[0]: n.attribute[0].t for n in constants
    }


def _learnt_inputs(index: GraphIndex, node: onnx.NodeProto) -> list[str]:
    if index.live.isdisjoint(node.output):
        return []
    names = reads(node)
    if node.op_type.endswith("Normalization"):
        names = names[1:3]
    elif node.op_type == "Add":  # A bias.
        producer = index.producer.get(index.data_input(node))
        names = names if producer and index.is_weighted(producer) else []
    elif node.op_type != "PRelu" and not index.is_weighted(node):
        names = []
    return [name for name in names if name not in index.live]
