"""Ops that work along axes."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .registry import OPS, Node

_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "ReduceL1": partial(torch.linalg.vector_norm, ord=1),
    "ReduceL2": torch.linalg.vector_norm,
    "ReduceLogSumExp": torch.logsumexp,
    "ReduceMax": torch.amax,
    "ReduceMean": torch.mean,
    "ReduceMin": torch.amin,
    "ReduceSum": torch.sum,
}
_SOFTMAX_ALONG_ONE_AXIS_FROM = 13


def _reduce(
    function: Callable[..., Tensor], node: Node, x: Tensor, axes: Tensor | None = None
) -> Tensor:
    chosen = node.integers("axes", axes)
    if not chosen and node.get("noop_with_empty_axes"):
        return x
    return function(x, dim=chosen or list(range(x.ndim)), keepdim=bool(node.get("keepdims", 1)))


def _softmax(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    if node.opset >= _SOFTMAX_ALONG_ONE_AXIS_FROM:
        return function(x, node.get("axis", -1))
    return function(x.flatten(node.get("axis", 1)), -1).reshape(x.shape)


OPS.update({name: partial(_reduce, function) for name, function in _REDUCTIONS.items()})
OPS["Softmax"] = partial(_softmax, torch.softmax)
OPS["LogSoftmax"] = partial(_softmax, torch.log_softmax)
