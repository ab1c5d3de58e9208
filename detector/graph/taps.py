"""Pass: choose the tensors whose neurons are watched.

A tap is what a layer reads from the layers before it. That finds the activations whatever op
made them, or none, and leaves out an activation that belongs to the output head.
"""

import onnx

from ..errors import InputError
from .index import CONVOLUTIONS, PASS_THROUGH, RESHAPES, GraphIndex, attributes

MAX_TAPS = 4
"""On a small ResNet each tap costs about 4% of the model's time, and more add little detection."""

_FLATTENING = PASS_THROUGH | RESHAPES | {"GlobalAveragePool", "ReduceMean", "Transpose"}


def choose_taps(index: GraphIndex, logits: str) -> dict[str, int]:
    """Tensor names with their channel axes, earliest first."""
    taps: dict[str, int] = {}
    hidden: set[str] = set()
    for node in index.upstream(logits):
        weighted = index.is_weighted(node)
        if weighted and index.data_input(node) in hidden:
            taps.setdefault(*_tap_before(index, node))
        if weighted or not hidden.isdisjoint(node.input):
            hidden.update(name for name in node.output if name)
    if not taps:
        ops = sorted({node.op_type for node in index.upstream(logits)})
        raise InputError(
            f"the model has no hidden neurons to watch (its ops: {', '.join(ops)}); nccr needs "
            "a neural network of two or more layers, not trees or a linear model"
        )
    return dict(_spread(list(taps.items())))


def _tap_before(index: GraphIndex, layer: onnx.NodeProto) -> tuple[str, int]:
    tensor = index.data_input(layer)
    if layer.op_type in CONVOLUTIONS:
        return tensor, 1
    # A dense layer may read a flattened or pooled feature map. The map itself has the channels.
    source = tensor
    while index.producer[source].op_type in _FLATTENING:
        source = index.producer[source].input[0]
    axis = _convolution_axis(index, source) if source != tensor else None
    return (tensor, -1) if axis is None else (source, axis)


def _convolution_axis(index: GraphIndex, tensor: str) -> int | None:
    """Where the channels of the convolution that made `tensor` have ended up, if one did."""
    node = index.producer.get(tensor)
    if node is None or node.op_type in RESHAPES:
        return None
    if index.is_weighted(node):
        return 1 if node.op_type in CONVOLUTIONS else None
    axis = _convolution_axis(index, index.data_input(node))
    if axis is not None and node.op_type == "Transpose":
        order = attributes(node).get("perm")
        return list(order).index(axis) if order else None
    return axis


def _spread(taps: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """At most `MAX_TAPS`, evenly spaced, ending with the last."""
    if len(taps) <= MAX_TAPS:
        return taps
    return [taps[round(i * len(taps) / MAX_TAPS) - 1] for i in range(1, MAX_TAPS + 1)]
