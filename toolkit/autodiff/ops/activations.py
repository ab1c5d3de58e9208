"""Activations that have attributes or further inputs. The others are in `elementwise.py`."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .registry import Node, op, op_family

_WITH_ALPHA = {
    "Celu": (1.0, functional.celu),
    "Elu": (1.0, functional.elu),
    "LeakyRelu": (0.01, functional.leaky_relu),
    "Swish": (1.0, lambda x, alpha: x * torch.sigmoid(alpha * x)),
    "ThresholdedRelu": (1.0, lambda x, alpha: torch.where(x > alpha, x, 0)),
    "com.microsoft.QuickGelu": (1.702, lambda x, alpha: x * torch.sigmoid(alpha * x)),
}
"""For each op whose one attribute is alpha, the default and the function."""


@op_family(_WITH_ALPHA)
def with_alpha(member: tuple[float, Callable[..., Tensor]], node: Node, x: Tensor) -> Tensor:
    default, function = member
    return function(x, node.get("alpha", default))


@op("Gelu", "com.microsoft.Gelu", "com.microsoft.BiasGelu")
def gelu(node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    x = x if bias is None else x + bias
    return functional.gelu(x, approximate=node.get("approximate", "none"))


@op("com.microsoft.FastGelu")
def fast_gelu(node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.gelu(x if bias is None else x + bias, approximate="tanh")


@op("Selu")
def selu(node: Node, x: Tensor) -> Tensor:
    gamma: float = node.get("gamma", 1.0507010)
    return gamma * functional.elu(x, node.get("alpha", 1.6732632))


@op("HardSigmoid")
def hard_sigmoid(node: Node, x: Tensor) -> Tensor:
    return torch.clamp(node.get("alpha", 0.2) * x + node.get("beta", 0.5), 0, 1)


@op("PRelu")
def parametric_relu(node: Node, x: Tensor, slope: Tensor) -> Tensor:
    return torch.where(x < 0, slope * x, x)
