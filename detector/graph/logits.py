"""Find the class scores before any Softmax, Sigmoid or ArgMax."""

import onnx

from ..errors import InputError
from .index import PASS_THROUGH, RESHAPES, GraphIndex

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_KEEP_VALUES = PASS_THROUGH | RESHAPES
_OUTPUT_ACTIVATIONS = frozenset(
    {"ArgMax", "Hardmax", "LogSoftmax", "QLinearSigmoid", "QLinearSoftmax", "Relu", "Sigmoid"}
    | {"Softmax", "TopK"}
)
# These may follow the output activation, to look up a label, apply a threshold, round or rescale.
_POSTPROCESSING = frozenset(
    {"ArrayFeatureExtractor", "Binarizer", "Clip", "DequantizeLinear", "Greater", "GreaterOrEqual"}
    | {"LabelEncoder", "Log", "Normalizer", "QuantizeLinear", "Round"}
)


def choose_output(model: onnx.ModelProto, wanted: str | None) -> str:
    """The output that holds the classification. Scores are preferred to labels."""
    for value in model.graph.output:
        if value.type.WhichOneof("value") not in ("tensor_type", None):
            raise InputError(
                f"output '{value.name}' is not a tensor; export the model with tensor outputs"
            )
    names = [value.name for value in model.graph.output]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"the model has no output '{wanted}'; choose from {', '.join(names)}")
        return wanted
    index = GraphIndex(model.graph)
    names = [name for name in names if name in index.live] or names
    scores = [v.name for v in model.graph.output if v.type.tensor_type.elem_type in _FLOATS]
    layers = {name: _layers_behind(index, name) for name in names}
    # An output such as an embedding depends on only some of the layers that the scores do.
    last = [name for name in names if not any(layers[name] < other for other in layers.values())]
    candidates = [name for name in last if name in scores] or last
    if len({find_logits(index, name) for name in candidates}) > 1:
        raise InputError(
            f"the model has several outputs ({', '.join(candidates)}); "
            "name the one with the class scores with --output"
        )
    return candidates[0]


def find_logits(index: GraphIndex, output: str) -> str:
    """Walk back from `output` to the tensor before its earliest output activation."""
    logits = tensor = output
    while tensor in index.live and (node := index.producer.get(tensor)):
        if before := _activation_input(index, node):
            logits = tensor = before
        elif node.op_type in _KEEP_VALUES:
            logits = node.input[0] if logits == tensor else logits
            tensor = node.input[0]
        elif _is_postprocessing(index, node):
            tensor = index.data_input(node)
        else:
            break
    return logits


def joins_heads(index: GraphIndex, logits: str) -> bool:
    """Whether the tensor lays the results of separate layers side by side."""
    node = index.producer.get(logits)
    if node is None or node.op_type != "Concat":
        return False
    return len({frozenset(_layers_behind(index, name)) for name in node.input}) > 1


def _activation_input(index: GraphIndex, node: onnx.NodeProto) -> str | None:
    """The tensor that this node turns into probabilities or a decision, if it does."""
    if node.op_type in _OUTPUT_ACTIVATIONS:
        return str(node.input[0])
    makers = [index.producer.get(name) for name in node.input]
    if len(makers) != 2 or makers[0] is None:
        return None
    if node.op_type == "Div" and makers[0].op_type == "Exp":  # A Softmax written as two ops.
        return str(makers[0].input[0])
    if node.op_type == "Concat" and makers[0].op_type == "Sub":  # [1 - p, p].
        return str(node.input[1]) if makers[0].input[1] == node.input[1] else None
    return None


def _is_postprocessing(index: GraphIndex, node: onnx.NodeProto) -> bool:
    live = [name in index.live for name in node.input]
    return (
        node.op_type in _POSTPROCESSING
        or (node.op_type == "Gather" and live == [False, True])
        or (node.op_type == "Mul" and sum(live) == 1)
    )


def _layers_behind(index: GraphIndex, tensor: str) -> set[str]:
    return {node.output[-1] for node in index.upstream(tensor) if index.is_weighted(node)}
