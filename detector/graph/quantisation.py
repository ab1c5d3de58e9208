"""Recognise quantised graphs whose answers a rewrite would change on some rows only.

Verifying the rewrite on a few rows could miss that, so such rewrites are ruled out beforehand.
"""

import onnx

from .index import GraphIndex

_DYNAMIC = frozenset({"DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul"})


def shares_a_scale(graph: onnx.GraphProto) -> bool:
    """Whether a row's answer depends on the other rows in its call."""
    return any(node.op_type in _DYNAMIC for node in graph.node)


def relies_on_fusion(graph: onnx.GraphProto) -> bool:
    """Whether the runtime swaps float layers for integer kernels, which a tap would prevent."""
    index = GraphIndex(graph)
    makers = (index.producer.get(index.data_input(n)) for n in index.nodes if index.is_weighted(n))
    return any(maker is not None and maker.op_type == "DequantizeLinear" for maker in makers)
