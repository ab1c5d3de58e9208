"""Max and average pooling."""

from collections.abc import Callable
from math import inf, prod

import torch
from torch import Tensor
from torch.nn import functional

from .layers import CONVOLUTIONS
from .registry import Node, op, op_family
from .shapes import pad_axes
from .windows import overhang, window


@op("MaxPool")
def max_pool(node: Node, x: Tensor) -> Tensor:
    kernel = node.get("kernel_shape")
    strides, dilations, pads = window(node, x, kernel)
    x = pad_axes(pad_axes(x.float(), pads, -inf), overhang(node, x, kernel), -inf)
    run = (functional.max_pool1d, functional.max_pool2d, functional.max_pool3d)[x.ndim - 3]
    result: Tensor = run(x, kernel, strides, 0, dilations)
    return result


@op("AveragePool")
def average_pool(node: Node, x: Tensor) -> Tensor:
    kernel = node.get("kernel_shape")
    strides, dilations, pads = window(node, x, kernel)
    run = (functional.avg_pool1d, functional.avg_pool2d, functional.avg_pool3d)[x.ndim - 3]

    def pooled(values: Tensor, padding: float) -> Tensor:
        padded = pad_axes(pad_axes(values, pads, padding), overhang(node, x, kernel))
        if max(dilations) == 1:
            return run(padded, kernel, strides)
        channels = values.shape[1]
        weight = torch.full((channels, 1, *kernel), 1 / prod(kernel))
        return CONVOLUTIONS[x.ndim - 3](padded, weight, None, strides, 0, dilations, channels)

    # Pooling ones gives the share of each window that counts towards its average.
    counted = pooled(torch.ones(1, 1, *x.shape[2:]), node.get("count_include_pad", 0))
    return pooled(x, 0) / counted


@op_family({"GlobalAveragePool": torch.mean, "GlobalMaxPool": torch.amax})
def global_pool(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    return function(x, tuple(range(2, x.ndim)), keepdim=True)
