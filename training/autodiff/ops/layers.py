"""Ops with weights or windows."""

from collections.abc import Sequence
from math import ceil, inf

import torch
from torch import Tensor
from torch.nn import functional

from .registry import Node, op
from .shapes import pad_axes

_Pads = list[tuple[int, int]]


@op("MatMul")
def matmul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@op("Gemm")
def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    product = (a.T if node.get("transA") else a) @ (b.T if node.get("transB") else b)
    result: Tensor = node.get("alpha", 1.0) * product
    return result if c is None else result + node.get("beta", 1.0) * c


@op("Conv")
def convolution(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations, pads = _window(node, x, weight.shape[2:])
    padding = [before for before, _ in pads]
    if any(before != after for before, after in pads):
        x, padding = pad_axes(x, pads), [0] * len(pads)
    if x.ndim == 4:  # About twice as fast on a CPU.
        x = x.contiguous(memory_format=torch.channels_last)
    run = (functional.conv1d, functional.conv2d, functional.conv3d)[x.ndim - 3]
    return run(x, weight, bias, strides, padding, dilations, node.get("group", 1))


@op("MaxPool")
def max_pool(node: Node, x: Tensor) -> Tensor:
    kernel = node.get("kernel_shape")
    strides, dilations, pads = _window(node, x, kernel)
    x = pad_axes(pad_axes(x, pads, -inf), _overhang(node, x, kernel), -inf)
    run = (functional.max_pool1d, functional.max_pool2d, functional.max_pool3d)[x.ndim - 3]
    result: Tensor = run(x, kernel, strides, 0, dilations)
    return result


@op("AveragePool")
def average_pool(node: Node, x: Tensor) -> Tensor:
    kernel = node.get("kernel_shape")
    strides, dilations, pads = _window(node, x, kernel)
    if max(dilations) > 1:
        raise ValueError("dilations are not supported")
    run = (functional.avg_pool1d, functional.avg_pool2d, functional.avg_pool3d)[x.ndim - 3]

    def pooled(values: Tensor, padding: float) -> Tensor:
        padded = pad_axes(pad_axes(values, pads, padding), _overhang(node, x, kernel))
        return run(padded, kernel, strides)

    counted = pooled(torch.ones(1, 1, *x.shape[2:]), node.get("count_include_pad", 0))
    return pooled(x, 0) / counted


def _window(node: Node, x: Tensor, kernel: Sequence[int]) -> tuple[list[int], list[int], _Pads]:
    """Strides, dilations, and the padding before and after, for each spatial axis."""
    rank = len(kernel)
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    mode = node.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        flat = node.get("pads", [0] * 2 * rank)
        return strides, dilations, list(zip(flat[:rank], flat[rank:], strict=True))
    pads = []
    for size, width, stride, dilation in zip(x.shape[2:], kernel, strides, dilations, strict=True):
        total = max((ceil(size / stride) - 1) * stride + (width - 1) * dilation + 1 - size, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        pads.append((before, total - before))
    return strides, dilations, pads


def _overhang(node: Node, x: Tensor, kernel: Sequence[int]) -> _Pads:
    """How far `ceil_mode`'s last window reaches past the padding."""
    if not node.get("ceil_mode"):
        return []
    extra = []
    for size, width, stride, dilation, (before, after) in zip(
        x.shape[2:], kernel, *_window(node, x, kernel), strict=True
    ):
        room = size + before + after - (width - 1) * dilation - 1
        last_start = ceil(room / stride) * stride
        extra.append((0, last_start - room if last_start < size + before else 0))
    return extra


@op("GlobalAveragePool")
def global_average_pool(node: Node, x: Tensor) -> Tensor:
    return x.mean(tuple(range(2, x.ndim)), keepdim=True)


@op("GlobalMaxPool")
def global_max_pool(node: Node, x: Tensor) -> Tensor:
    return x.amax(tuple(range(2, x.ndim)), keepdim=True)


@op("BatchNormalization")
def batch_norm(
    node: Node, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    return functional.batch_norm(x, mean, variance, scale, bias, eps=node.get("epsilon", 1e-5))


@op("InstanceNormalization")
def instance_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return functional.instance_norm(x, weight=scale, bias=bias, eps=node.get("epsilon", 1e-5))


@op("LayerNormalization")
def layer_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
    shape = x.shape[node.get("axis", -1) :]
    scaled = functional.layer_norm(x, shape, eps=node.get("epsilon", 1e-5)) * scale
    return scaled if bias is None else scaled + bias


@op("LRN")
def local_response_norm(node: Node, x: Tensor) -> Tensor:
    return functional.local_response_norm(
        x, node.get("size"), node.get("alpha", 1e-4), node.get("beta", 0.75), node.get("bias", 1.0)
    )
