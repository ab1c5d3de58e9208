"""From a request's tensors to a batch."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ....detector.batch import Batch, require_names
from ....detector.errors import InputError
from ....detector.tensors import Array, TensorSpec
from ...errors import UnsupportedError
from ...limits import MAX_REQUEST_ROWS
from .datatypes import DATATYPES, TYPED_FIELDS
from .messages import Message

_MAX_AXES = 32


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


def claimed_rows(request: Message) -> int:
    """A guess at the rows of a request that cannot be decoded."""
    shape = request.inputs[0].shape if request.inputs else ()
    return min(max(shape[0], 1), MAX_REQUEST_ROWS) if shape else 1


def reject_shared_memory(tensor: Message) -> None:
    if "shared_memory_region" in tensor.parameters:
        raise UnsupportedError(
            f"the sidecar does not support shared memory (on '{tensor.name}'), since it must "
            "see the values; send and ask for plain tensors"
        )


def _decode(tensor: Message, raw: bytes | None, spec: TensorSpec) -> Array:
    """The claimed shape is checked before anything is allocated."""
    reject_shared_memory(tensor)
    datatype = DATATYPES[spec.dtype]
    if tensor.datatype != datatype:
        raise InputError(
            f"input '{spec.name}' must have datatype {datatype}, but has '{tensor.datatype}'; "
            f"convert it to {spec.dtype}, scaled as in the model's training"
        )
    if len(tensor.shape) > _MAX_AXES:
        raise InputError(
            f"input '{spec.name}' has {len(tensor.shape):,} axes; the model takes {spec.shape_text}"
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


def _raw_values(raw: bytes, spec: TensorSpec, count: int) -> Array:
    wanted = count * np.dtype(spec.dtype).itemsize
    if len(raw) != wanted:
        raise InputError(
            f"input '{spec.name}' has {len(raw)} bytes, but its shape and datatype need {wanted}"
        )
    return np.frombuffer(raw, spec.dtype)


def _typed_values(tensor: Message, spec: TensorSpec, count: int) -> Array:
    field = TYPED_FIELDS.get(tensor.datatype)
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
