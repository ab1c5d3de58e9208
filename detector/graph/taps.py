"""Find the taps: the tensors whose neurons could be watched.

A tap is what a layer reads from the layers before it. This finds the activations whichever
activation function made them, if any did, and leaves out those after the last layer.
"""

import onnx

from ..errors import InputError
from .index import CONVOLUTIONS, PASS_THROUGH, RESHAPES, GraphIndex, attributes

_QUANTISERS = frozenset({"DequantizeLinear", "QuantizeLinear"})
_POOLS = frozenset({"GlobalAveragePool", "QLinearGlobalAveragePool", "ReduceMean"})
_FLATTENING = PASS_THROUGH | RESHAPES | _QUANTISERS | _POOLS | {"Transpose"}
_LOSES_AXES = RESHAPES | {"Gather", "ReduceMax", "ReduceMean", "ReduceSum"}


def find_taps(index: GraphIndex, logits: str) -> dict[str, int]:
    """Tensor names with their channel axes, earliest first."""
    taps: dict[str, int] = {}
    hidden: set[str] = set()
    for node in index.upstream(logits):
        weighted = index.is_weighted(node)
        if weighted and index.data_input(node) in hidden:
            taps.setdefault(*_tap_before(index, node))
        if weighted or not hidden.isdisjoint(node.input):
            hidden.update(name for name in node.output if name in index.live)
    if not taps:
        ops = sorted({node.op_type for node in index.upstream(logits)})
        raise InputError(
            f"the model has no hidden neurons to watch (its ops: {', '.join(ops)}); nccr needs "
            "a neural network of two or more layers, not trees or a linear model"
        )
    return taps


def _tap_before(index: GraphIndex, layer: onnx.NodeProto) -> tuple[str, int]:
    tensor = index.data_input(layer)
    # These integers have a new scale for each row, so their change would mean nothing.
    if index.producer[tensor].op_type == "DynamicQuantizeLinear":
        tensor = index.producer[tensor].input[0]
    if layer.op_type in CONVOLUTIONS:
        return tensor, 1
    # A dense layer may read a flattened or pooled feature map. The map itself has the channels.
    source = found = tensor
    while (node := index.producer[source]).op_type in _FLATTENING:
        source = node.input[0]
        found = found if node.op_type in _QUANTISERS else source
    axis = _convolution_axis(index, found) if found != tensor else None
    return (tensor, -1) if axis is None else (found, axis)


def _convolution_axis(index: GraphIndex, tensor: str) -> int | None:
    """Where the channels of the convolution that made `tensor` have ended up, if one did."""
    orders = []
    while (node := index.producer.get(tensor)) and not index.is_weighted(node):
        if node.op_type in _LOSES_AXES:
            return None
        if node.op_type == "Transpose":
            orders.append(list(attributes(node).get("perm", [])))
        tensor = index.data_input(node)
    if node is None or node.op_type not in CONVOLUTIONS or not all(orders):
        return None
    axis = 1
    for order in reversed(orders):
        axis = order.index(axis)
    return axis
