"""From a ModelInferRequest message to the data plane's request."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from ....detector.batch import Batch, require_names
from ....detector.errors import InputError
from ....detector.tensors import Array, TensorSpec
from ...dataplane.api import InferenceRequest, RequestedOutput, UpstreamCall
from ...dataplane.tensors import checked_shape, from_raw_bytes, shared_memory_error
from ...limits import MAX_REQUEST_ROWS
from ...records import Caller
from .messages import TYPED_FIELDS, Message


def decode_request(
    message: Message, size: int, caller: Caller, upstream: UpstreamCall | None
) -> InferenceRequest:
    shape = message.inputs[0].shape if message.inputs else ()
    return InferenceRequest(
        message.model_name,
        partial(decode_inputs, message),
        version=message.model_version,
        id=message.id,
        outputs=[_requested(output) for output in message.outputs],
        in_sequence="sequence_id" in message.parameters,
        size=size,
        claimed_rows=min(max(shape[0], 1), MAX_REQUEST_ROWS) if shape else 1,
        caller=caller,
        upstream=upstream,
    )


def decode_inputs(message: Message, specs: Sequence[TensorSpec]) -> Batch:
    names = [tensor.name for tensor in message.inputs]
    require_names(names, specs)
    raw = message.raw_input_contents
    if raw and (len(raw) != len(names) or any(t.contents.ListFields() for t in message.inputs)):
        raise InputError("send each input once: as one raw_input_contents entry, or as contents")
    values = {}
    for spec in specs:
        position = names.index(spec.name)
        tensor = message.inputs[position]
        if "shared_memory_region" in tensor.parameters:
            raise shared_memory_error(spec.name)
        shape = checked_shape(spec, tensor.datatype, tensor.shape)
        values[spec.name] = (
            from_raw_bytes(spec, shape, raw[position]) if raw else _from_typed(spec, shape, tensor)
        )
    return Batch.of(values, specs)


def _requested(output: Message) -> RequestedOutput:
    class_count = 0
    if "classification" in output.parameters:
        parameter = output.parameters["classification"]
        class_count = getattr(parameter, parameter.WhichOneof("parameter_choice") or "string_param")
    return RequestedOutput(output.name, class_count, "shared_memory_region" in output.parameters)


def _from_typed(spec: TensorSpec, shape: tuple[int, ...], tensor: Message) -> Array:
    field, count = TYPED_FIELDS.get(tensor.datatype), prod(shape)
    if field is None:
        raise InputError(f"send {tensor.datatype} input '{spec.name}' in raw_input_contents")
    values = getattr(tensor.contents, field)
    if len(values) != count:
        raise InputError(
            f"input '{spec.name}' has {len(values)} values in {field}, but its shape needs {count}"
        )
    try:
        return np.fromiter(values, spec.dtype, count).reshape(shape)
    except OverflowError as error:
        raise InputError(f"input '{spec.name}' has values outside {spec.dtype}") from error
