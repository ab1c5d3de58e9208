"""Bound how far the logits can move for each unit that the input moves, in L-infinity.

Each layer multiplies the bound by its largest absolute row sum, and joined branches add theirs.
"""

from collections.abc import Callable, Mapping
from math import sqrt

import numpy as np
import onnx
import torch

from ....detector.graph.index import PASS_THROUGH, RESHAPES, GraphIndex, attributes
from ....detector.graph.load import Model
from ....detector.tensors import Array
from ....toolkit.autodiff.interpreter import Interpreter

_NON_EXPANSIVE = PASS_THROUGH | RESHAPES | {
    *("Abs", "Clip", "Neg", "Relu", "Softplus", "Softsign", "Tanh", "Max", "Min"),
    *("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMean"),
    *("Concat", "DepthToSpace", "Pad", "Slice", "SpaceToDepth", "Split", "Transpose"),
}  # fmt: skip
_LARGEST_DERIVATIVES = {"Sigmoid": 0.25, "HardSwish": 1.5, "Gelu": 1.13}


class NoBoundError(Exception):
    """The model has an op for which no bound is known here."""


def lipschitz_bound(model: Model, logits: str, row: Array) -> float:
    """`row` is one input as the graph takes it. Only its shape is used."""
    index = GraphIndex(model.proto.graph)
    nodes = [n for n in index.upstream(logits) if not index.live.isdisjoint(n.output)]
    names = sorted({name for node in nodes for name in node.input if name} - index.live)
    with torch.no_grad():
        values = Interpreter(model.proto, names, model.weights).run(torch.tensor(row).float())
    constants = {name: value.numpy() for name, value in zip(names, values, strict=True)}
    bounds = {model.proto.graph.input[0].name: 1.0}
    for node in nodes:
        bounds |= dict.fromkeys(node.output, _bound(node, bounds, constants))
    return bounds[logits]


def _bound(
    node: onnx.NodeProto, bounds: Mapping[str, float], constants: Mapping[str, Array]
) -> float:
    op, live = node.op_type, [bounds[name] for name in node.input if name in bounds]
    if op == "Cast" and onnx.helper.tensor_dtype_to_np_dtype(attributes(node)["to"]).kind != "f":
        raise NoBoundError("no bound is known for its Cast")  # Rounding is not continuous.
    if op in _NON_EXPANSIVE:
        return max(live)
    if op in ("Add", "Sub", "Sum"):
        return sum(live)
    if op in _LARGEST_DERIVATIVES:
        return _LARGEST_DERIVATIVES[op] * live[0]
    if op in _GAINS and len(live) == 1 and (node.input[0] in bounds or op in ("Mul", "MatMul")):
        weights = [constants[name].astype(np.float64) for name in node.input if name in constants]
        if op == "MatMul" and node.input[0] in constants:
            weights = [weights[0].swapaxes(-1, -2)]
        return live[0] * float(_GAINS[op](attributes(node), *weights))
    raise NoBoundError(f"no bound is known for its {op}")


def _gemm(given: Mapping[str, float], weight: Array, *_: Array) -> float:
    sums = np.abs(weight).sum(axis=1 if given.get("transB") else 0)
    return abs(given.get("alpha", 1)) * float(sums.max())


def _batch_norm(given: Mapping[str, float], scale: Array, *rest: Array) -> float:
    pairs = zip(scale.flat, rest[2].flat, strict=True)
    return float(max(abs(s) / sqrt(variance + given.get("epsilon", 1e-5)) for s, variance in pairs))


_GAINS: dict[str, Callable[..., float]] = {
    "Conv": lambda _, weight, *__: np.abs(weight).reshape(len(weight), -1).sum(axis=1).max(),
    "Gemm": _gemm,
    "MatMul": lambda _, weight: np.abs(weight).sum(axis=max(weight.ndim - 2, 0)).max(),
    "BatchNormalization": _batch_norm,
    "Mul": lambda _, factor: np.abs(factor).max(),
    "Div": lambda _, divisor: 1 / np.abs(divisor).min(),
    "PRelu": lambda _, slope: max(np.abs(slope).max(), 1),
    "LeakyRelu": lambda given: max(abs(given.get("alpha", 0.01)), 1),
    "Elu": lambda given: max(abs(given.get("alpha", 1)), 1),
    "HardSigmoid": lambda given: abs(given.get("alpha", 0.2)),
}
