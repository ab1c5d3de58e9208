"""Straight-through gradients for a step written as a comparison, then a Cast or a Where."""

from collections.abc import Sequence

import onnx
import torch
from torch import Tensor

from .registry import straight_through

_ORDER = {"Greater": 1, "GreaterOrEqual": 1, "Less": -1, "LessOrEqual": -1}
# Branches further apart than this make an attention mask, whose gradient would drown all others.
_WIDEST_STEP = 1000


def find_binarisers(nodes: Sequence[onnx.NodeProto]) -> dict[str, tuple[str, str]]:
    """For each step's output, the compared tensors. The step is on where the first is higher."""
    compared = {
        node.output[0]: list(node.input)[:: _ORDER[node.op_type]]
        for node in nodes
        if node.op_type in _ORDER
    }
    products = {frozenset(node.input) for node in nodes if node.op_type == "Mul"}
    found = {}
    for node in nodes:
        if node.op_type in ("Cast", "CastLike", "Where") and node.input[0] in compared:
            high, low = compared[node.input[0]]
            # x * (x > 0) is a ReLU, and has a true gradient.
            if all(frozenset((node.output[0], side)) not in products for side in (high, low)):
                found[node.output[0]] = (high, low)
    return found


def with_step_gradient(
    stepped: Tensor, high: Tensor, low: Tensor, further_inputs: Sequence[Tensor | None]
) -> Tensor:
    """Give a step the gradient of `high - low`, times its height if a Where sets that."""
    needs_one = high.requires_grad or low.requires_grad
    if stepped.requires_grad or stepped.dtype == torch.bool or not needs_one:
        return stepped
    ramp = high - low
    match further_inputs:
        case [Tensor() as on, Tensor() as off]:
            rise = on.float() - off.float()
            ramp = ramp * rise.where(rise.abs() <= _WIDEST_STEP, 0)
    return straight_through(ramp, stepped)
