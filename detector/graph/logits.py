"""Pass: find the class scores before any Softmax, Sigmoid or ArgMax."""

import onnx

from ..errors import InputError
from .index import PASS_THROUGH, RESHAPES, GraphIndex

_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
_KEEPS_THE_WINNER = PASS_THROUGH | RESHAPES | {"ArgMax", "LogSoftmax", "Sigmoid", "Softmax"}


def choose_output(model: onnx.ModelProto, wanted: str | None) -> str:
    """The output that holds the classification. Scores are preferred to labels."""
    names = [value.name for value in model.graph.output]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"the model has no output '{wanted}'; choose from {', '.join(names)}")
        return wanted
    scores = [v.name for v in model.graph.output if v.type.tensor_type.elem_type in _FLOATS]
    index = GraphIndex(model.graph)
    candidates = scores or names
    if len({find_logits(index, name) for name in candidates}) > 1:
        raise InputError(
            f"the model has several outputs ({', '.join(candidates)}); "
            "name the one with the class scores with --output"
        )
    return candidates[0]


def find_logits(index: GraphIndex, output: str) -> str:
    tensor = output
    while (node := index.producer.get(tensor)) and node.op_type in _KEEPS_THE_WINNER:
        tensor = node.input[0]
    return tensor
