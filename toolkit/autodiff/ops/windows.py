"""The geometry that convolutions and pools share."""

from collections.abc import Sequence
from math import ceil

from torch import Tensor

from .registry import Node

Pads = list[tuple[int, int]]


def window(node: Node, x: Tensor, kernel: Sequence[int]) -> tuple[list[int], list[int], Pads]:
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


def overhang(node: Node, x: Tensor, kernel: Sequence[int]) -> Pads:
    """How far `ceil_mode`'s last window reaches past the padding."""
    if not node.get("ceil_mode"):
        return []
    extra = []
    for size, width, stride, dilation, (before, after) in zip(
        x.shape[2:], kernel, *window(node, x, kernel), strict=True
    ):
        room = size + before + after - (width - 1) * dilation - 1
        last_start = ceil(room / stride) * stride
        extra.append((0, last_start - room if last_start < size + before else 0))
    return extra
