"""Ops that work on each value by itself."""

from collections.abc import Callable
from functools import partial, reduce

import torch
from torch import Tensor
from torch.nn import functional

from .dtypes import converted, is_integer, type_of
from .registry import Node, op, op_family, straight_through

_PLAIN: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "And": torch.logical_and,
    "Asinh": torch.asinh,
    "BitwiseAnd": torch.bitwise_and,
    "BitwiseOr": torch.bitwise_or,
    "Cos": torch.cos,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "HardSwish": functional.hardswish,
    "IsNaN": torch.isnan,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Log": torch.log,
    "Mish": functional.mish,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Reciprocal": torch.reciprocal,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sin": torch.sin,
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
    "Sub": torch.sub,
    "Tan": torch.tan,
    "Tanh": torch.tanh,
    "Where": torch.where,
    "Xor": torch.logical_xor,
}


@op_family(_PLAIN)
def plain(function: Callable[..., Tensor], node: Node, *inputs: Tensor) -> Tensor:
    return function(*inputs)


@op_family({"Ceil": torch.ceil, "Floor": torch.floor, "Round": torch.round, "Sign": torch.sign})
def step(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    return straight_through(x, function(x))


@op_family({"Max": torch.maximum, "Min": torch.minimum, "Sum": torch.add})
def variadic(function: Callable[..., Tensor], node: Node, *inputs: Tensor) -> Tensor:
    return reduce(function, inputs)


@op("Identity")
def identity(node: Node, x: Tensor) -> tuple[Tensor]:
    return (x,)


@op("Dropout")
def dropout(
    node: Node, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    if training is not None and training and (ratio is None or ratio):
        raise ValueError("training mode is not supported")
    return x, torch.tensor(True).expand(x.shape)


@op("Mean")
def mean(node: Node, *inputs: Tensor) -> Tensor:
    return reduce(torch.add, inputs) / len(inputs)


@op("Div")
def divide(node: Node, a: Tensor, b: Tensor) -> Tensor:
    if not (is_integer(node, 0, a) or is_integer(node, 1, b)):
        return a / b
    whole = torch.div(a, b, rounding_mode="trunc")
    return straight_through(a / b, whole)


@op("Mod")
def modulo(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return torch.fmod(a, b) if node.get("fmod") else torch.remainder(a, b)


@op("Sqrt")
def square_root(node: Node, x: Tensor) -> Tensor:
    return _root(torch.sqrt, x)


@op("Pow")
def power(node: Node, x: Tensor, exponent: Tensor) -> Tensor:
    if is_integer(node, 0, x):
        return converted(x.pow(exponent), type_of(node, 0, x))
    if exponent.ndim or exponent.requires_grad:
        return x.pow(exponent)
    raised = partial(torch.pow, exponent=exponent.item())  # torch is far faster with a number.
    return _root(raised, x) if 0 < exponent < 1 else raised(x)


def _root(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A root's gradient at zero is infinite, so one silent frame would turn all others to NaN."""
    zero = x == 0
    return function(x.masked_fill(zero, 1)).masked_fill(zero, 0)


@op("Clip")
def clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if any(bound is not None and bound.requires_grad for bound in (low, high)):
        return x.clamp(low, high)
    floor = node.get("min") if low is None else low.item()
    ceiling = node.get("max") if high is None else high.item()
    return x if floor is None and ceiling is None else x.clamp(floor, ceiling)


@op("IsInf")
def is_infinite(node: Node, x: Tensor) -> Tensor:
    positive = x.isposinf() & bool(node.get("detect_positive", 1))
    return positive | x.isneginf() & bool(node.get("detect_negative", 1))
