"""Convolutions and matrix products on quantised values."""

from torch import Tensor

from .dtypes import type_of
from .layers import convolution, gemm
from .quantisation import centred, quantise_dynamically, quantised
from .registry import Node, op


def _per_channel(setting: Tensor, further_axes: int) -> Tensor:
    return setting.reshape(-1, *[1] * further_axes)


def _per_row(setting: Tensor) -> Tensor:
    return setting[:, None] if setting.ndim == 1 and len(setting) > 1 else setting


@op("ConvInteger")
def integer_convolution(
    node: Node, x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None
) -> Tensor:
    w_zero = None if w_zero is None else _per_channel(w_zero, w.ndim - 1)
    return convolution(node, centred(x, x_zero), centred(w, w_zero))


@op("QLinearConv")
def linear_convolution(
    node: Node,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    sums = integer_convolution(node, x, w, x_zero, w_zero)
    if bias is not None:
        sums = sums + _per_channel(bias, x.ndim - 2)
    factor = _per_channel(x_scale * w_scale / y_scale, x.ndim - 2)
    return quantised(sums * factor, y_zero, type_of(node, 7, y_zero))


@op("MatMulInteger")
def integer_matmul(
    node: Node, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return centred(a, None if a_zero is None else _per_row(a_zero)) @ centred(b, b_zero)


@op("QLinearMatMul")
def linear_matmul(
    node: Node,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
) -> Tensor:
    sums = integer_matmul(node, a, b, a_zero, b_zero)
    factor = _per_row(a_scale) * b_scale / y_scale
    return quantised(sums * factor, y_zero, type_of(node, 7, y_zero))


@op("com.microsoft.QGemm")
def linear_gemm(
    node: Node,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
) -> Tensor:
    b = centred(b, _per_row(b_zero) if node.get("transB") else b_zero)
    sums = gemm(node, centred(a, a_zero), b)
    if c is not None:
        sums = sums + node.get("alpha", 1.0) * c
    if y_scale is None or y_zero is None:
        return sums * (a_scale * b_scale)
    return quantised(sums * (a_scale * b_scale / y_scale), y_zero, type_of(node, 8, y_zero))


@op("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    node: Node,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    product = integer_matmul(node, a, b, a_zero, b_zero) * (a_scale * b_scale)
    return product if bias is None else product + bias


@op("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    node: Node,
    a: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    whole, scale, zero = quantise_dynamically(node, a)
    return matmul_to_float(node, whole, b, scale, b_scale, zero, b_zero, bias)
