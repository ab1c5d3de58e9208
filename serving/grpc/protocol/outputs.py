"""A response's tensors: write them, and read those of an upstream server."""

import struct
from math import prod

import numpy as np

from ....detector.tensors import Array
from .datatypes import DATATYPES, DTYPES, TYPED_FIELDS
from .messages import Message

_LENGTH = struct.Struct("<I")


def add_output(response: Message, name: str, value: Array) -> None:
    """As raw contents, unless the response has typed ones already: the two may not be mixed."""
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


def read_output(response: Message, position: int) -> Array | None:
    """None if its datatype is one that NumPy lacks, or its values do not fit its shape."""
    tensor = response.outputs[position]
    try:
        dtype = DTYPES[tensor.datatype]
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
