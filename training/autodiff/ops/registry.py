"""The table of ops, and what each op is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
import torch
from onnx import numpy_helper

Op = Callable[..., torch.Tensor | Sequence[torch.Tensor]]
"""Takes the `Node`, then the inputs in order; one that is left out is None."""
_Op = TypeVar("_Op", bound=Op)

OPS: dict[str, Op] = {}


class NoGradientsError(Exception):
    """The interpreter cannot give this model's gradients."""


@dataclass(frozen=True)
class Node:
    attributes: dict[str, Any]
    opset: int
    outputs: int

    def get(self, name: str, default: Any = None) -> Any:
        value = self.attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def integers(self, name: str, tensor: torch.Tensor | None) -> list[int]:
        """A list that older opsets give as an attribute and newer ones as an input."""
        return list(self.get(name, [])) if tensor is None else tensor.reshape(-1).tolist()


def op(name: str) -> Callable[[_Op], _Op]:
    def register(function: _Op) -> _Op:
        OPS[name] = function
        return function

    return register


def to_tensor(proto: onnx.TensorProto) -> torch.Tensor:
    """Floats of any width become float32: attacks need gradients, not the last bit."""
    array = numpy_helper.to_array(proto)
    try:
        return torch.tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)
    except TypeError as error:
        raise NoGradientsError(f"the interpreter has no {array.dtype} tensors") from error


def straight_through(x: torch.Tensor, stepped: torch.Tensor) -> torch.Tensor:
    """The value of `stepped` with the gradient of `x`, for steps whose own gradient is zero."""
    return stepped.detach() + (x - x.detach())
