"""Pass: read the model's input, and refuse inputs and outputs that cannot be guarded."""

import onnx

from ..errors import InputError
from ..tensors import FREE, TensorSpec

_NOISE_TAKING = ("float32", "float16", "float64", "uint8", "int8", "int16")


def read_input(model: onnx.ModelProto) -> tuple[TensorSpec, int]:
    """The input, and the batch size that the model declares (1 where it is free)."""
    if len(model.graph.input) != 1:
        names = ", ".join(value.name for value in model.graph.input) or "none"
        raise InputError(
            f"nccr guards models with one input, and this one's are: {names}; "
            "export it with the others fixed as constants"
        )
    value = model.graph.input[0]
    tensor = value.type.tensor_type
    sizes = [dim.dim_value if dim.dim_value > 0 else FREE for dim in tensor.shape.dim]
    if len(sizes) < 2:
        raise InputError(
            f"input '{value.name}' declares no batch of rows; export the model with an input "
            "of shape [batch, ...]"
        )
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    if dtype not in _NOISE_TAKING:
        raise InputError(
            f"input '{value.name}' is {dtype}: token ids, categories and text take no noise; "
            f"nccr needs one of {', '.join(_NOISE_TAKING)}"
        )
    return TensorSpec(value.name, dtype, tuple(sizes[1:])), max(sizes[0], 1)


def output_names(model: onnx.ModelProto) -> list[str]:
    for value in model.graph.output:
        if value.type.WhichOneof("value") not in ("tensor_type", None):
            raise InputError(
                f"output '{value.name}' is not a tensor; export the model with tensor outputs "
                "(in skl2onnx, options={'zipmap': False})"
            )
    return [value.name for value in model.graph.output]
