"""Ops that work on each value by itself."""

from collections.abc import Callable
from functools import partial, reduce

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from .registry import OPS, Node, Op, op, straight_through

_PLAIN: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "And": torch.logical_and,
    "Cos": torch.cos,
    "Equal": torch.eq,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "HardSwish": functional.hardswish,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "Log": torch.log,
    "Mish": functional.mish,
    "Mul": torch.mul,
    "Neg": torch.neg,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Pow": torch.pow,
    "Reciprocal": torch.reciprocal,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Sin": torch.sin,
    "Softplus": functional.softplus,
    "Softsign": functional.softsign,
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    "Where": torch.where,
}
_STEPS = {"Ceil": torch.ceil, "Floor": torch.floor, "Round": torch.round, "Sign": torch.sign}
_FOLDS: dict[str, Callable[..., Tensor]] = {
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Sum": torch.add,
}


def _plain(function: Callable[..., Tensor], node: Node, *inputs: Tensor) -> Tensor:
    return function(*inputs)


def _step(function: Callable[..., Tensor], node: Node, x: Tensor) -> Tensor:
    return straight_through(x, function(x))


def _fold(function: Callable[..., Tensor], node: Node, *inputs: Tensor) -> Tensor:
    return reduce(function, inputs)


def _register(form: Op, functions: dict[str, Callable[..., Tensor]]) -> None:
    OPS.update({name: partial(form, function) for name, function in functions.items()})


_register(_plain, _PLAIN)
_register(_step, _STEPS)
_register(_fold, _FOLDS)


@op("Identity")
@op("Dropout")
def identity(node: Node, x: Tensor, *settings: Tensor | None) -> Tensor:
    return x


@op("Div")
def divide(node: Node, a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


@op("Cast")
def cast(node: Node, x: Tensor) -> Tensor:
    target = onnx.helper.tensor_dtype_to_np_dtype(node.get("to"))
    if target.kind == "f":
        return x.float()
    if target.kind in "iu" and x.requires_grad:
        return straight_through(x, x.trunc())
    return x.to(getattr(torch, target.name))


@op("Clip")
def clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    floor = node.get("min") if low is None else low.item()
    ceiling = node.get("max") if high is None else high.item()
    return x if floor is None and ceiling is None else x.clamp(floor, ceiling)


@op("Elu")
def elu(node: Node, x: Tensor) -> Tensor:
    return functional.elu(x, node.get("alpha", 1.0))


@op("Selu")
def selu(node: Node, x: Tensor) -> Tensor:
    gamma: float = node.get("gamma", 1.0507010)
    return gamma * functional.elu(x, node.get("alpha", 1.6732632))


@op("Gelu")
def gelu(node: Node, x: Tensor) -> Tensor:
    return functional.gelu(x, approximate=node.get("approximate", "none"))


@op("HardSigmoid")
def hard_sigmoid(node: Node, x: Tensor) -> Tensor:
    return torch.clamp(node.get("alpha", 0.2) * x + node.get("beta", 0.5), 0, 1)


@op("LeakyRelu")
def leaky_relu(node: Node, x: Tensor) -> Tensor:
    return functional.leaky_relu(x, node.get("alpha", 0.01))


@op("PRelu")
def parametric_relu(node: Node, x: Tensor, slope: Tensor) -> Tensor:
    return torch.where(x < 0, slope * x, x)
