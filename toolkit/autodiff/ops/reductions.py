"""Ops that work along axes."""

from collections.abc import Callable

import torch
from torch import Tensor

from .dtypes import converted, is_integer, type_of
from .registry import Node, op, op_family


def _product(x: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    for axis in sorted((axis % x.ndim for axis in dim), reverse=True):
        x = x.prod(axis, keepdim)
    return x


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "ReduceL1": lambda x, **along: x.abs().sum(**along),
    "ReduceL2": lambda x, **along: torch.linalg.vector_norm(x.float(), **along),
    "ReduceLogSum": lambda x, **along: x.sum(**along).log(),
    "ReduceLogSumExp": torch.logsumexp,
    "ReduceMax": torch.amax,
    "ReduceMean": lambda x, **along: x.float().mean(**along),
    "ReduceMin": torch.amin,
    "ReduceProd": _product,
    "ReduceSum": torch.sum,
    "ReduceSumSquare": lambda x, **along: x.square().sum(**along),
}
_SOFTMAX_ALONG_ONE_AXIS_OPSET = 13


@op_family(_REDUCTIONS)
def reduce(
    function: Callable[..., Tensor], node: Node, x: Tensor, axes: Tensor | None = None
) -> Tensor:
    chosen = node.integers("axes", axes)
    if not chosen and node.get("noop_with_empty_axes"):
        # Nothing is summed, but ReduceSumSquare, say, still squares.
        y = function(x[None], dim=[0], keepdim=False)
    else:
        y = function(x, dim=chosen or list(range(x.ndim)), keepdim=bool(node.get("keepdims", 1)))
    return converted(y, type_of(node, 0, x)) if is_integer(node, 0, x) else y


@op_family({"Softmax": torch.softmax, "LogSoftmax": torch.log_softmax})
def softmax(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    if node.opset >= _SOFTMAX_ALONG_ONE_AXIS_OPSET:
        return function(x, node.get("axis", -1))
    return function(x.flatten(node.get("axis", 1)), -1).reshape(x.shape)


@op_family({"ArgMax": torch.argmax, "ArgMin": torch.argmin})
def position(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    axis, keep = node.get("axis", 0), bool(node.get("keepdims", 1))
    if node.get("select_last_index"):
        return function(x.flip(axis), axis, keep).neg().add(x.shape[axis] - 1)
    return function(x, axis, keep)


@op("TopK")
def top(node: Node, x: Tensor, k: Tensor | None = None) -> list[Tensor]:
    axis, count = node.get("axis", -1), node.get("k") if k is None else int(k)
    # Among equal values ONNX wants the first, which torch.topk does not promise.
    ranked = x.sort(dim=axis, descending=bool(node.get("largest", 1)), stable=True)
    return [part.narrow(axis, 0, count) for part in ranked]


@op("CumSum")
def running_sum(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    along, reverse = int(axis), node.get("reverse")
    sums = (x.flip(along) if reverse else x).cumsum(along)
    if node.get("exclusive"):
        sums = sums.roll(1, along).index_fill(along, torch.tensor(0), 0)
    return sums.flip(along) if reverse else sums
