"""From a ModelInferRequest message to the data plane's request."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import NoReturn

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError
from ....detector.tensors import Array, TensorSpec
from ...dataplane.api import EncodedInputs, InferenceRequest, RequestedOutput, UpstreamCall
from ...dataplane.tensors import DTYPES, InputTensor, claimed_rows, datatype_of, read_tensors
from ...records import Caller
from .messages import TYPED_FIELDS, Message


def decode_request(
    message: Message, size: int, caller: Caller, upstream: UpstreamCall | None
) -> InferenceRequest:
    inputs = message.inputs
    return InferenceRequest(
        message.model_name,
        partial(decode_inputs, message),
        message.model_version,
        message.id,
        [_requested(output) for output in message.outputs],
        "sequence_id" in message.parameters,
        size,
        claimed_rows(inputs[0].shape if inputs else ()),
        caller,
        upstream,
    )


def unparsed_request(
    heading: Message, problem: InputError, size: int, caller: Caller, upstream: UpstreamCall
) -> InferenceRequest:
    """A request whose tensors stay unread. Asking for them raises `problem`."""

    def refuse(specs: Sequence[TensorSpec]) -> NoReturn:
        raise problem

    return InferenceRequest(
        heading.model_name, refuse, id=heading.id, size=size, caller=caller, upstream=upstream
    )


def decode_inputs(message: Message, specs: Sequence[TensorSpec]) -> Batch | EncodedInputs:
    tensors = []
    raw = iter(message.raw_input_contents)
    is_raw = bool(message.raw_input_contents)
    for tensor in message.inputs:
        contents = None
        # An input in shared memory has no entry among the raw contents.
        if "shared_memory_region" not in tensor.parameters:
            contents = next(raw, None) if is_raw else partial(_from_typed, tensor)
            if contents is None or (is_raw and tensor.contents.ListFields()):
                raise _not_once()
        tensors.append(InputTensor(tensor.name, tensor.datatype, tensor.shape, contents))
    found = read_tensors(tensors, specs)
    if next(raw, None) is not None:
        raise _not_once()
    return found


def write_input(message: Message, name: str, value: Array) -> None:
    """Give an input other values, with their own datatype and shape."""
    position = [tensor.name for tensor in message.inputs].index(name)
    tensor = message.inputs[position]
    tensor.Clear()
    tensor.name, tensor.datatype, tensor.shape[:] = name, datatype_of(value), value.shape
    if message.raw_input_contents:
        message.raw_input_contents[position] = value.tobytes()
        return
    # Raw and typed contents may not be mixed, and float16 has only the first.
    for each in message.inputs:
        own = value if each.name == name else None
        if own is None:
            own = _from_typed(each, DTYPES[each.datatype], prod(each.shape))
        message.raw_input_contents.append(own.tobytes())
        each.ClearField("contents")


def _not_once() -> InputError:
    return InputError("send each input once: as one raw_input_contents entry, or as contents")


def _requested(output: Message) -> RequestedOutput:
    class_count = 0
    if "classification" in output.parameters:
        parameter = output.parameters["classification"]
        class_count = getattr(parameter, parameter.WhichOneof("parameter_choice") or "string_param")
    return RequestedOutput(output.name, class_count, "shared_memory_region" in output.parameters)


def _from_typed(tensor: Message, dtype: str, count: int) -> Array:
    if (field := TYPED_FIELDS.get(tensor.datatype)) is None:
        raise InputError(f"send {tensor.datatype} input '{tensor.name}' in raw_input_contents")
    values = getattr(tensor.contents, field)
    if len(values) != count:
        raise InputError(
            f"input '{tensor.name}' has {len(values)} values in {field}, "
            f"but its shape needs {count}"
        )
    if dtype.startswith("float") and len(tensor.contents.ListFields()) == 1:
        # Packed floats are the end of their message, and Python need not touch each of them.
        tensor.contents.DiscardUnknownFields()
        packed = tensor.contents.SerializeToString()
        return np.frombuffer(packed[len(packed) - count * np.dtype(dtype).itemsize :], dtype)
    try:
        return np.fromiter(values, dtype, count)
    except OverflowError as error:
        raise InputError(f"input '{tensor.name}' has values outside {dtype}") from error
