"""Tensors on the wire."""

import struct
from collections.abc import Sequence
from math import prod

import numpy as np

from ..detector.batch import Batch, require_names
from ..detector.errors import InputError
from ..detector.tensors import Array, TensorSpec
from .errors import UnsupportedError
from .limits import MAX_REQUEST_ROWS
from .protocol import Message

DATATYPES = {
    "bool": "BOOL",
    "uint8": "UINT8",
    "uint16": "UINT16",
    "uint32": "UINT32",
    "uint64": "UINT64",
    "int8": "INT8",
    "int16": "INT16",
    "int32": "INT32",
    "int64": "INT64",
    "float16": "FP16",
    "float32": "FP32",
    "float64": "FP64",
    "object": "BYTES",
}
_TYPED_FIELDS = {
    "BOOL": "bool_contents",
    **dict.fromkeys(["UINT8", "UINT16", "UINT32"], "uint_contents"),
    **dict.fromkeys(["INT8", "INT16", "INT32"], "int_contents"),
    "UINT64": "uint64_contents",
    "INT64": "int64_contents",
    "FP32": "fp32_contents",
    "FP64": "fp64_contents",
}


def decode_inputs(request: Message, specs: Sequence[TensorSpec]) -> Batch:
    names = [tensor.name for tensor in request.inputs]
    require_names(names, specs)
    raw = request.raw_input_contents
    if raw and (len(raw) != len(names) or any(t.contents.ListFields() for t in request.inputs)):
        raise InputError("send each input once: as one raw_input_contents entry, or as contents")
    values = {}
    for spec in specs:
        position = names.index(spec.name)
        values[spec.name] = _decode(request.inputs[position], raw[position] if raw else None, spec)
    return Batch.of(values, specs)


def _decode(tensor: Message, raw: bytes | None, spec: TensorSpec) -> Array:
    """The claimed shape is checked before anything is allocated."""
    reject_parameters(tensor)
    datatype = DATATYPES[spec.dtype]
    if tensor.datatype != datatype:
        raise InputError(
            f"input '{spec.name}' must have datatype {datatype}, but has '{tensor.datatype}'; "
            f"convert it to {spec.dtype}, scaled as in the model's training"
        )
    shape = tuple(tensor.shape)
    if problem := spec.shape_problem(shape):
        raise InputError(problem)
    if spec.axis is not None and not 0 < shape[spec.axis] <= MAX_REQUEST_ROWS:
        raise InputError(
            f"input '{spec.name}' has {shape[spec.axis]} rows; "
            f"send 1 to {MAX_REQUEST_ROWS} in a request"
        )
    count = prod(shape)
    flat = _typed_values(tensor, spec, count) if raw is None else _raw_values(raw, spec, count)
    return flat.reshape(shape)


def reject_parameters(tensor: Message) -> None:
    """Ignoring one of these would give the client something other than what it asked for."""
    for name in ("classification", "shared_memory_region"):
        if name in tensor.parameters:
            raise UnsupportedError(
                f"the sidecar does not support the '{name}' parameter (on '{tensor.name}'); "
                "send and ask for plain tensors"
            )


def _raw_values(raw: bytes, spec: TensorSpec, count: int) -> Array:
    wanted = count * np.dtype(spec.dtype).itemsize
    if len(raw) != wanted:
        raise InputError(
            f"input '{spec.name}' has {len(raw)} bytes, but its shape and datatype need {wanted}"
        )
    return np.frombuffer(raw, spec.dtype)


def _typed_values(tensor: Message, spec: TensorSpec, count: int) -> Array:
    field = _TYPED_FIELDS.get(tensor.datatype)
    if field is None:
        raise InputError(f"send {tensor.datatype} input '{spec.name}' in raw_input_contents")
    values = getattr(tensor.contents, field)
    if len(values) != count:
        raise InputError(
            f"input '{spec.name}' has {len(values)} values in {field}, but its shape needs {count}"
        )
    try:
        return np.fromiter(values, spec.dtype, count)
    except OverflowError as error:
        raise InputError(f"input '{spec.name}' has values outside {spec.dtype}") from error


def add_output(response: Message, name: str, value: Array) -> None:
    if value.dtype.kind in "OU":
        texts = [text.encode() for text in value.ravel().tolist()]
        datatype, raw = "BYTES", b"".join(struct.pack("<I", len(text)) + text for text in texts)
    else:
        datatype, raw = DATATYPES[value.dtype.name], value.tobytes()
    response.outputs.add(name=name, datatype=datatype, shape=value.shape)
    response.raw_output_contents.append(raw)
