"""Ops that rescale values by their statistics."""

import torch
from torch import Tensor
from torch.nn import functional

from .registry import Node, op


@op("BatchNormalization")
def batch_norm(
    node: Node, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    if node.get("training_mode") or node.outputs > 1:
        raise ValueError("training mode is not supported")
    epsilon = node.get("epsilon", 1e-5)
    if not node.get("spatial", 1):
        return (x - mean) * torch.rsqrt(variance + epsilon) * scale + bias
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


@op("GroupNormalization", "InstanceNormalization")
def group_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    # GroupNormalization in opset 18 has a scale and a bias for each group, not each channel.
    scale, bias = (each.repeat_interleave(x.shape[1] // len(each)) for each in (scale, bias))
    groups, epsilon = node.get("num_groups", x.shape[1]), node.get("epsilon", 1e-5)
    return torch.group_norm(x.contiguous(), groups, scale, bias, epsilon)


@op("LayerNormalization")
def layer_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> list[Tensor]:
    axes, epsilon = _trailing_axes(node, x), node.get("epsilon", 1e-5)
    shape = x.shape[axes[0] :]
    if scale.shape == shape and (bias is None or bias.shape == shape):
        y = functional.layer_norm(x, shape, scale, bias, epsilon)
    else:
        y = functional.layer_norm(x, shape, eps=epsilon) * scale + (0 if bias is None else bias)
    if node.outputs == 1:
        return [y]
    variance, mean = torch.var_mean(x, axes, correction=0, keepdim=True)
    return [y, mean, torch.rsqrt(variance + epsilon)]


@op("RMSNormalization")
def rms_norm(node: Node, x: Tensor, scale: Tensor) -> Tensor:
    power = x.square().mean(_trailing_axes(node, x), keepdim=True)
    return x * torch.rsqrt(power + node.get("epsilon", 1e-5)) * scale


def _trailing_axes(node: Node, x: Tensor) -> list[int]:
    return list(range(node.get("axis", -1) % x.ndim, x.ndim))


@op("LpNormalization")
def lp_norm(node: Node, x: Tensor) -> Tensor:
    length = torch.linalg.vector_norm(x, node.get("p", 2), node.get("axis", -1), keepdim=True)
    return divided_unless_zero(x, length)


def divided_unless_zero(x: Tensor, length: Tensor) -> Tensor:
    return x / length.masked_fill(length == 0, 1)


@op("LRN")
def local_response_norm(node: Node, x: Tensor) -> Tensor:
    settings = node.get("alpha", 1e-4), node.get("beta", 0.75), node.get("bias", 1.0)
    if node.get("size") % 2:
        return functional.local_response_norm(x, node.get("size"), *settings)
    # torch leans a window of even size the other way.
    return functional.local_response_norm(x.flip(1), node.get("size"), *settings).flip(1)
