"""Write arithmetic as in NumPy, and get ONNX nodes.

The features, the heads and the p-value are written once, with these. The same nodes then run in
three places: joined to the probe for `check`, alone on stored statistics for `fit`, and in the
torch interpreter for adaptive attacks.

The nodes must suit the opset of the user's model, which may be as old as 7, and each must have a
CUDA kernel. That is why there is no Where, Asinh or GatherElements here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import helper

from ..runtime.options import RuntimeOptions
from ..runtime.session import Session
from ..tensors import Array
from .editor import GraphEditor

_END = 2**31 - 1
_ROWS_PER_RUN = 256


@dataclass(frozen=True, eq=False)
class Symbol:
    """A tensor that is not computed yet: an ONNX op, and the symbols that it reads.

    It is float32 and [rows, width] unless its maker says otherwise, so one number for each row is
    [rows, 1]. Numbers and NumPy arrays may stand on the right of an operator.
    """

    op: str
    inputs: tuple["Symbol", ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def named(tensor: str) -> "Symbol":
        """A tensor that the graph already has."""
        return Symbol("named", attributes={"name": tensor})

    @staticmethod
    def constant(value: Array) -> "Symbol":
        return Symbol("constant", attributes={"value": value})

    @staticmethod
    def rows(values: Array) -> "Symbol":
        """An array with its rows first, for `numpy` and `evaluate` to work on."""
        return Symbol("rows", attributes={"value": np.asarray(values, np.float32)})

    def apply(self, op: str, *others: "Operand", **attributes: Any) -> "Symbol":
        """Any ONNX op, with this as its first input."""
        return Symbol(op, (self, *map(_symbol, others)), attributes)

    def __add__(self, other: "Operand") -> "Symbol":
        return self.apply("Add", other)

    def __sub__(self, other: "Operand") -> "Symbol":
        return self.apply("Sub", other)

    def __mul__(self, other: "Operand") -> "Symbol":
        return self.apply("Mul", other)

    def __truediv__(self, other: "Operand") -> "Symbol":
        return self.apply("Div", other)

    def __matmul__(self, other: "Operand") -> "Symbol":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Symbol":
        return self.apply("Neg")

    def __lt__(self, other: "Operand") -> "Symbol":
        return self.apply("Less", other)

    def log(self) -> "Symbol":
        return self.apply("Log")

    def sqrt(self) -> "Symbol":
        return self.apply("Sqrt")

    def relu(self) -> "Symbol":
        return self.apply("Relu")

    def clip(self, low: float, high: float) -> "Symbol":
        return self.apply("Clip", min=float(low), max=float(high))

    def asinh(self) -> "Symbol":
        sign = (self * 1e30).clip(-1, 1)
        return sign * (self.apply("Abs") + (self * self + 1.0).sqrt()).log()

    def linear(self, weights: Array, bias: "Operand") -> "Symbol":
        """A dense layer. `weights` is [outputs, inputs]."""
        return self.apply("Gemm", weights, bias, transB=1)

    def sum(self) -> "Symbol":
        return self.apply("ReduceSum", axes=[1])

    def sum_of_squares(self) -> "Symbol":
        return self.apply("ReduceSumSquare", axes=[1])

    def max(self) -> "Symbol":
        return self.apply("ReduceMax", axes=[1])

    def argmax(self) -> "Symbol":
        """int64, [rows]."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def top(self, count: int) -> tuple["Symbol", "Symbol"]:
        """The highest values, and their int64 columns."""
        values = self.apply("TopK", k=count, axis=1)
        return values, Symbol("indices", (values,))

    def slice(self, start: int, stop: int = _END, *, axis: int = 1) -> "Symbol":
        return self.apply("Slice", starts=[start], ends=[stop], axes=[axis])

    def reshape(self, *shape: int) -> "Symbol":
        return self.apply("Reshape", np.array(shape, np.int64))

    def cast(self, dtype: str = "float32") -> "Symbol":
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def lookup(self, table: "Operand") -> "Symbol":
        """`table[self]`, for a symbol of integers."""
        return _symbol(table).apply("Gather", self)

    def numpy(self) -> Array:
        return evaluate(self)[0]


Operand = Symbol | Array | float


def concat(*parts: Symbol) -> Symbol:
    """Side by side, along the second axis."""
    return Symbol("Concat", parts, {"axis": 1})


def append(editor: GraphEditor, outputs: Mapping[str, Symbol]) -> dict[str, Array]:
    """Give a graph these outputs, and only the nodes that they need.

    Returns the arrays of any `Symbol.rows` among them, which have become inputs of the graph.
    """
    tensors: dict[Symbol, str] = {}
    feed: dict[str, Array] = {}
    names = {symbol: name for name, symbol in outputs.items()}

    def emit(symbol: Symbol) -> str:
        if symbol not in tensors:
            if symbol.op == "named":
                tensors[symbol] = symbol.attributes["name"]
            elif symbol.op == "constant":
                tensors[symbol] = editor.constant(symbol.attributes["value"])
            elif symbol.op == "indices":
                tensors[symbol] = f"{emit(symbol.inputs[0])}/indices"
            elif symbol.op == "rows":
                tensors[symbol] = editor.add_input(f"nccr/rows_{len(feed)}")
                feed[tensors[symbol]] = symbol.attributes["value"]
            else:
                inputs = [emit(each) for each in symbol.inputs]
                name = names.get(symbol)
                tensors[symbol] = editor.add(symbol.op, *inputs, name=name, **symbol.attributes)
        return tensors[symbol]

    for name, symbol in outputs.items():
        if emit(symbol) != name:
            editor.add("Identity", emit(symbol), name=name)
    editor.expose(outputs)
    return feed


def evaluate(*symbols: Symbol) -> Sequence[Array]:
    """Compute symbols that were made from `Symbol.rows`, on the CPU and a few rows at a time."""
    editor, outputs = GraphEditor.empty(), {f"output_{i}": s for i, s in enumerate(symbols)}
    feed = append(editor, outputs)
    session = Session(editor.model.SerializeToString(), RuntimeOptions("cpu", 1), optimise=False)

    def run(rows: slice) -> list[Array]:
        return session.run({name: value[rows] for name, value in feed.items()}, list(outputs))

    count = len(next(iter(feed.values())))
    if not count:  # onnxruntime cannot reduce an empty batch, so one row of zeros shows the shapes.
        feed = {name: np.zeros((1, *value.shape[1:]), np.float32) for name, value in feed.items()}
    starts = range(0, max(count, 1), _ROWS_PER_RUN)
    parts = [run(slice(start, start + _ROWS_PER_RUN)) for start in starts]
    return [np.concatenate(values)[:count] for values in zip(*parts, strict=True)]


def _symbol(operand: Operand) -> Symbol:
    """Arrays of integers stay so, since they are indices or shapes. All else becomes float32."""
    if isinstance(operand, Symbol):
        return operand
    is_index = isinstance(operand, np.ndarray) and operand.dtype.kind == "i"
    return Symbol.constant(np.asarray(operand, np.int64 if is_index else np.float32))
