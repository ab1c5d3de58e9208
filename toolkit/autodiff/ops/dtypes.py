"""How ONNX element types are held in torch.

Floats of any width are float32: attacks need gradients, not the last bit. Only floats carry a
gradient, so integers that depend on the input are float32 too, and their type is tracked by name.
"""

import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx import TensorProto
from torch import Tensor

from ....detector.errors import NoGradientsError
from ....detector.graph.index import attributes
from ....detector.graph.weights import to_array
from .registry import Node, op, straight_through

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
# Each type's bits, whether it is signed, and a dtype that holds it and that torch's ops support.
_INTEGERS: dict[int, tuple[int, bool, str]] = {
    TensorProto.INT8: (8, True, "int8"),
    TensorProto.UINT8: (8, False, "uint8"),
    TensorProto.INT16: (16, True, "int16"),
    TensorProto.INT32: (32, True, "int32"),
    TensorProto.INT64: (64, True, "int64"),
    TensorProto.INT4: (4, True, "int8"),
    TensorProto.UINT4: (4, False, "uint8"),
    TensorProto.UINT16: (16, False, "int32"),
    TensorProto.UINT32: (32, False, "int64"),
    TensorProto.UINT64: (64, False, "int64"),
}
_WIDER = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.int64}

# For the ops that integers pass through, the inputs whose type the first output shares.
_SAME_TYPE_AS = {
    "CastLike": (1,),
    "QLinearConv": (7,),
    "QLinearMatMul": (7,),
    "QuantizeLinear": (2,),
    "Where": (1, 2),
    **dict.fromkeys(("Add", "Concat", "Div", "Max", "Min", "Mod", "Mul", "Sub"), (0, 1)),
    **dict.fromkeys(("Abs", "Clip", "Identity", "MaxPool", "Neg", "Pow", "Relu"), (0,)),
    **dict.fromkeys(("Expand", "Flatten", "Reshape", "Squeeze", "Transpose", "Unsqueeze"), (0,)),
    **dict.fromkeys(("Gather", "Pad", "Resize", "Slice", "Tile"), (0,)),
    **dict.fromkeys(("ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"), (0,)),
}


def declared_types(graph: onnx.GraphProto, outer: Mapping[str, int]) -> dict[str, int]:
    """The ONNX type of each tensor for which the graph shows it. `outer` has the outer graph's."""
    types = dict(outer)
    types.update((value.name, value.type.tensor_type.elem_type) for value in graph.input)
    types.update((tensor.name, tensor.data_type) for tensor in graph.initializer)
    for node in graph.node:
        if node.op_type == "Cast":
            types[node.output[0]] = attributes(node)["to"]
        elif node.op_type == "Constant":
            types[node.output[0]] = node.attribute[0].t.data_type
        elif node.op_type in _SAME_TYPE_AS:
            sources = [node.input[i] for i in _SAME_TYPE_AS[node.op_type] if i < len(node.input)]
            types[node.output[0]] = max((types.get(name, 0) for name in sources), default=0)
    return types


def type_of(node: Node, position: int, tensor: Tensor) -> int:
    """The ONNX type of the node's input `tensor`."""
    if position < len(node.types) and node.types[position]:
        return node.types[position]
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(str(tensor.dtype).removeprefix("torch.")))


def is_integer(node: Node, position: int, tensor: Tensor) -> bool:
    return type_of(node, position, tensor) in _INTEGERS


def integer_range(element: int) -> tuple[int, int]:
    if element not in _INTEGERS:
        raise ValueError(f"{TensorProto.DataType.Name(element)} is not supported")
    bits, signed, _ = _INTEGERS[element]
    low = -(1 << bits - 1) if signed else 0
    return low, low + (1 << bits) - 1


def to_tensor(proto: TensorProto, weights: memoryview | None = None) -> Tensor:
    """May share the memory of `weights`, so no op may write to its inputs."""
    array = to_array(proto, weights).astype(_torch_dtype_name(proto.data_type), copy=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def widened(x: Tensor) -> Tensor:
    return x.float() if x.is_floating_point() else x.to(_WIDER.get(x.dtype, x.dtype))


def _torch_dtype_name(element: int) -> str:
    if element in _INTEGERS:
        return _INTEGERS[element][2]
    if element in _FLOATS:
        return "float32"
    if element == TensorProto.BOOL:
        return "bool"
    raise NoGradientsError(f"the interpreter has no {TensorProto.DataType.Name(element)} tensors")


def converted(x: Tensor, element: int) -> Tensor:
    """Cast to an ONNX type. Integers wrap around, and stay floats if they carry a gradient."""
    dtype = getattr(torch, _torch_dtype_name(element))
    if element not in _INTEGERS:
        return x.to(dtype)
    whole = x.detach().long()
    if _INTEGERS[element][0] < 64:
        low, high = integer_range(element)
        whole = (whole - low) % (high - low + 1) + low
    return straight_through(x, whole.float()) if x.requires_grad else whole.to(dtype)


@op("Cast")
def cast(node: Node, x: Tensor) -> Tensor:
    return converted(x, node.get("to"))


@op("CastLike")
def cast_like(node: Node, x: Tensor, like: Tensor) -> Tensor:
    return converted(x, type_of(node, 1, like))
