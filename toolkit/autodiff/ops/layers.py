"""Matrix products and convolutions."""

import torch
from torch import Tensor
from torch.nn import functional

from .registry import Node, op
from .shapes import pad_axes
from .windows import window

CONVOLUTIONS = (functional.conv1d, functional.conv2d, functional.conv3d)
_TRANSPOSED = (
    functional.conv_transpose1d,
    functional.conv_transpose2d,
    functional.conv_transpose3d,
)


def _same_dtype(*operands: Tensor) -> list[Tensor]:
    """Integers that carry a gradient are floats, and torch multiplies no mixed matrices."""
    if any(x.is_floating_point() for x in operands):
        return [x.float() for x in operands]
    return list(operands)


@op("MatMul")
def matmul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return torch.matmul(*_same_dtype(a, b))


@op("Einsum")
def einsum(node: Node, *operands: Tensor) -> Tensor:
    return torch.einsum(node.get("equation").replace(" ", ""), *_same_dtype(*operands))


@op("Gemm")
def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    y = matmul(
        node, a.mT if node.get("transA") and a.ndim > 1 else a, b.T if node.get("transB") else b
    )
    alpha, beta = node.get("alpha", 1.0), node.get("beta", 1.0)
    if alpha != 1:
        y = y * alpha
    return y if c is None or beta == 0 else y + (c if beta == 1 else beta * c)


@op("Conv")
def convolution(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations, pads = window(node, x, weight.shape[2:])
    padding = [before for before, _ in pads]
    if any(before != after for before, after in pads):
        x, padding = pad_axes(x, pads), [0] * len(pads)
    if x.ndim == 4:  # About twice as fast on a CPU.
        x = x.contiguous(memory_format=torch.channels_last)
    return CONVOLUTIONS[x.ndim - 3](
        x, weight, bias, strides, padding, dilations, node.get("group", 1)
    )


@op("ConvTranspose")
def transposed_convolution(
    node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    rank = x.ndim - 2
    strides, dilations = node.get("strides", [1] * rank), node.get("dilations", [1] * rank)
    y = _TRANSPOSED[rank - 1](x, weight, None, strides, 0, 0, node.get("group", 1), dilations)
    y = pad_axes(y, [(0, extra) for extra in node.get("output_padding", [0] * rank)])
    mode, wanted = node.get("auto_pad", "NOTSET"), node.get("output_shape")
    if not wanted and mode.startswith("SAME"):
        wanted = [size * stride for size, stride in zip(x.shape[2:], strides, strict=True)]
    crops = node.get("pads", [0] * 2 * rank)
    if wanted:
        totals = [have - want for have, want in zip(y.shape[2:], wanted[-rank:], strict=True)]
        before = [max(total + (mode != "SAME_UPPER"), 0) // 2 for total in totals]
        crops = before + [total - first for total, first in zip(totals, before, strict=True)]
    y = pad_axes(y, [(-crops[axis], -crops[axis + rank]) for axis in range(rank)])
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)
