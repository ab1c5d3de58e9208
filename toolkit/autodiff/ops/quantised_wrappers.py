"""onnxruntime's QLinear ops that are a float op between a dequantisation and a quantisation."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .dtypes import type_of
from .quantisation import dequantised, quantised
from .registry import OPS, Node, op, op_family

_WRAPPED = ("Add", "AveragePool", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid", "Softmax")


def _operands(inputs: tuple[Any, ...]) -> list[Tensor]:
    """Each operand comes as its values, its scale and its zero point."""
    return [dequantised(*inputs[i : i + 3]) for i in range(0, len(inputs), 3)]


@op_family({f"com.microsoft.QLinear{name}": name for name in _WRAPPED})
def wrapped(name: str, node: Node, *inputs: Any) -> Tensor:
    count = 2 if name in ("Add", "Mul") else 1
    operands = _operands(inputs[: 3 * count])
    scale = inputs[3 * count]
    zero = inputs[-1] if len(inputs) > 3 * count + 1 else None
    last = node.get("channels_last")
    if last:
        operands = [x.movedim(-1, 1) for x in operands]
    y = OPS[name](replace(node, opset=node.get("opset", node.opset), types=()), *operands)
    assert isinstance(y, Tensor)
    # The output has the type of the inputs, and any zero point may be left out.
    position = len(inputs) - 1 if zero is not None else 2 if inputs[2] is not None else 0
    element = type_of(node, position, inputs[position])
    return quantised((y.movedim(1, -1) if last else y) / scale, zero, element)


@op("com.microsoft.QLinearConcat")
def concat(node: Node, scale: Tensor, zero: Tensor, *inputs: Tensor) -> Tensor:
    joined = torch.cat(_operands(inputs), node.get("axis"))
    return quantised(joined / scale, zero, type_of(node, 1, zero))


@op("com.microsoft.QLinearWhere")
def where(node: Node, condition: Tensor, *inputs: Tensor) -> Tensor:
    scale, zero = inputs[6:]
    on, off = _operands(inputs[:6])
    return quantised(torch.where(condition, on, off) / scale, zero, type_of(node, 8, zero))
