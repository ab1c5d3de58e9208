"""A response's tensors: write them, and read those of an upstream server."""

from math import prod

import numpy as np

from ....detector.tensors import Array
from ...dataplane.api import InferenceResponse
from ...dataplane.tensors import DTYPES, datatype_of, encoded_texts, from_raw_bytes, to_raw_bytes
from .messages import TYPED_FIELDS, Message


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
    response.outputs.add(name=name, datatype=datatype_of(value), shape=value.shape)
    if typed:
        write_output(response, len(response.outputs) - 1, value)
    else:
        response.raw_output_contents.append(to_raw_bytes(value))


def write_output(response: Message, position: int, value: Array) -> None:
    """Replace the values of an output, which keeps its shape and datatype."""
    if response.raw_output_contents:
        response.raw_output_contents[position] = to_raw_bytes(value)
        return
    tensor = response.outputs[position]
    values = encoded_texts(value) if tensor.datatype == "BYTES" else value.ravel().tolist()
    getattr(tensor.contents, TYPED_FIELDS[tensor.datatype])[:] = values


def read_outputs(response: Message) -> list[tuple[str, Array | None]]:
    """An output's values are None if NumPy lacks their datatype, or they do not fit its shape."""
    return [(t.name, _read_output(response, i)) for i, t in enumerate(response.outputs)]


def _read_output(response: Message, position: int) -> Array | None:
    tensor = response.outputs[position]
    try:
        dtype, count = DTYPES[tensor.datatype], prod(tensor.shape)
        if response.raw_output_contents:
            flat = from_raw_bytes(tensor.name, response.raw_output_contents[position], dtype, count)
        else:
            flat = np.array(list(getattr(tensor.contents, TYPED_FIELDS[tensor.datatype])), dtype)
        return flat.reshape(tuple(tensor.shape)) if flat.size == count else None
    except (LookupError, OverflowError, ValueError):
        return None
