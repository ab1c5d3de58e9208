"""The table of ops, and what each op is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import onnx
import torch

Op = Callable[..., torch.Tensor | Sequence[torch.Tensor | list[torch.Tensor]]]
"""Takes the `Node`, then the inputs in order; one that is left out is None."""
_Op = TypeVar("_Op", bound=Op)

OPS: dict[str, Op] = {}
"""An op outside the default domain is listed with its domain, as in `com.microsoft.QGemm`."""


@dataclass(frozen=True)
class Node:
    """What an op knows of its ONNX node, besides the input tensors."""

    attributes: dict[str, Any]
    """A branch or a loop body is a function from its inputs to the list of its outputs."""
    opset: int
    outputs: int
    """How many outputs the node has."""
    types: tuple[int, ...] = ()
    """Each input's ONNX element type, or 0 where only the tensor itself can tell."""

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def integers(self, name: str, tensor: torch.Tensor | None) -> list[int]:
        """A list that older opsets give as an attribute and newer ones as an input."""
        return list(self.get(name, [])) if tensor is None else tensor.reshape(-1).long().tolist()


def key_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def op(*names: str) -> Callable[[_Op], _Op]:
    """Register a function as the op of each of these names."""

    def register(function: _Op) -> _Op:
        OPS.update(dict.fromkeys(names, function))
        return function

    return register


def op_family(members: Mapping[str, object]) -> Callable[[_Op], _Op]:
    """Register ops that differ in one value, which the function takes before the `Node`."""

    def register(function: _Op) -> _Op:
        OPS.update({name: partial(function, value) for name, value in members.items()})
        return function

    return register


def straight_through(x: torch.Tensor, stepped: torch.Tensor) -> torch.Tensor:
    """The value of `stepped` with the gradient of `x`, for steps whose own gradient is zero."""
    if not x.requires_grad:
        return stepped.detach()
    result: torch.Tensor = _StraightThrough.apply(x, stepped.detach().to(x.dtype))  # type: ignore[no-untyped-call]
    return result


class _StraightThrough(torch.autograd.Function):
    """The straight-through estimator. The usual `+ x - x.detach()` is NaN for an infinite x."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, stepped: torch.Tensor) -> torch.Tensor:
        return stepped.detach()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return gradients[0], None
