"""Ops that quantise and dequantise. Rounding is straight-through."""

import torch
from onnx import TensorProto
from torch import Tensor

from .dtypes import integer_range, type_of
from .registry import Node, op, straight_through

_SATURATED_GRADIENT = 2**-10
"""The gradient of a value that is clipped. It must be small, since quantisers fold a ReLU into the
clipping. At zero, though, a confident row whose logits are clipped would have no gradient."""


def centred(x: Tensor, zero: Tensor | None) -> Tensor:
    return x.float() if zero is None else x.float() - zero.float()


def dequantised(x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return centred(x, zero) * scale


def quantised(steps: Tensor, zero: Tensor | None, element: int) -> Tensor:
    """Round and clip to the ONNX type `element`. `steps` is the value divided by its scale."""
    low, high = integer_range(element)
    rounded = steps.detach().round() + (0 if zero is None else zero.float())
    whole = rounded.clamp(low, high)
    if not steps.requires_grad:
        return whole
    return straight_through(steps * torch.where(whole == rounded, 1, _SATURATED_GRADIENT), whole)


def _broadcastable(node: Node, x: Tensor, setting: Tensor) -> Tensor:
    """A scale or zero point, per tensor, channel or block, in a shape that broadcasts with x."""
    if setting.numel() == 1:
        return setting.reshape(())
    axis = node.get("axis", 1) % x.ndim
    if block := node.get("block_size"):
        return setting.repeat_interleave(block, axis).narrow(axis, 0, x.shape[axis])
    return setting.reshape(-1, *[1] * (x.ndim - axis - 1))


@op("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantise(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    steps = x / _broadcastable(node, x, scale)
    if zero is None:
        return quantised(steps, None, node.get("output_dtype") or TensorProto.UINT8)
    return quantised(steps, _broadcastable(node, x, zero), type_of(node, 2, zero))


@op("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantise(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return dequantised(
        x, _broadcastable(node, x, scale), None if zero is None else _broadcastable(node, x, zero)
    )


@op("DynamicQuantizeLinear")
def quantise_dynamically(node: Node, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The uint8 values, their scale and their zero point."""
    low, high = x.detach().min().clamp(max=0), x.detach().max().clamp(min=0)
    scale = (high - low) / 255 if high > low else torch.ones(())
    zero = (-low / scale).round().clamp(0, 255)
    steps = x / scale
    # The range is fitted to the values, so the extremes keep their gradient too.
    whole = straight_through(steps, (steps.detach().round() + zero).clamp(0, 255))
    return whole, scale, zero.to(torch.uint8)
