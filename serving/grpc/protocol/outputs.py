"""A response's tensors: write them, and read those of an upstream server."""

import struct
from math import prod

import numpy as np

from ....detector.tensors import Array
from ...dataplane.api import InferenceResponse
from ...dataplane.tensors import DATATYPES
from .messages import TYPED_FIELDS, Message

_LENGTH = struct.Struct("<I")
"""In raw contents, each value of a BYTES tensor begins with its length."""
_DTYPES = {datatype: dtype for dtype, datatype in DATATYPES.items()}


def add_response(message: Message, response: InferenceResponse) -> Message:
    """Add the data plane's outputs and parameters to a ModelInferResponse, and return it."""
    for name, value in response.outputs.items():
        add_output(message, name, value)
    for name, parameter in response.parameters.items():
        if isinstance(parameter, bool):
            message.parameters[name].bool_param = parameter
        else:
            message.parameters[name].string_param = parameter
    return message


def add_output(response: Message, name: str, value: Array) -> None:
    """Use raw contents, unless the response has typed ones already. The two may not be mixed."""
    typed = len(response.outputs) > len(response.raw_output_contents)
    datatype = "BYTES" if value.dtype.kind in "OU" else DATATYPES[value.dtype.name]
    response.outputs.add(name=name, datatype=datatype, shape=value.shape)
    if not typed:
        response.raw_output_contents.append(b"")
    write_output(response, len(response.outputs) - 1, value)


def write_output(response: Message, position: int, value: Array) -> None:
    """Replace the values of an output, which keeps its shape and datatype."""
    tensor = response.outputs[position]
    texts = None
    if tensor.datatype == "BYTES":
        texts = [t if isinstance(t, bytes) else t.encode() for t in value.ravel().tolist()]
    if not response.raw_output_contents:
        values = value.ravel().tolist() if texts is None else texts
        getattr(tensor.contents, TYPED_FIELDS[tensor.datatype])[:] = values
    elif texts is None:
        response.raw_output_contents[position] = value.tobytes()
    else:
        response.raw_output_contents[position] = b"".join(_LENGTH.pack(len(t)) + t for t in texts)


def read_outputs(response: Message) -> list[tuple[str, Array | None]]:
    """An output's values are None if NumPy lacks their datatype, or they do not fit its shape."""
    return [(t.name, _read_output(response, i)) for i, t in enumerate(response.outputs)]


def _read_output(response: Message, position: int) -> Array | None:
    tensor = response.outputs[position]
    try:
        dtype = _DTYPES[tensor.datatype]
        if not response.raw_output_contents:
            flat = np.array(list(getattr(tensor.contents, TYPED_FIELDS[tensor.datatype])), dtype)
        elif tensor.datatype == "BYTES":
            flat = np.array(_texts(response.raw_output_contents[position]), object)
        else:
            flat = np.frombuffer(response.raw_output_contents[position], dtype)
        return flat.reshape(tuple(tensor.shape)) if flat.size == prod(tensor.shape) else None
    except (LookupError, OverflowError, ValueError, struct.error):
        return None


def _texts(raw: bytes) -> list[bytes]:
    texts, start = [], 0
    while start < len(raw):
        (length,) = _LENGTH.unpack_from(raw, start)
        start += _LENGTH.size + length
        texts.append(raw[start - length : start])
    return texts
