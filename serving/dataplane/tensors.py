"""The protocol's datatypes, and the checks on a tensor that hold for every transport."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array, TensorSpec
from ..errors import UnsupportedError
from ..limits import MAX_REQUEST_ROWS

DATATYPES = {
    "bool": "BOOL",
    **{f"uint{bits}": f"UINT{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}": f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "object": "BYTES",
}
"""The protocol's name for each of NumPy's types."""

_MAX_AXES = 32


def checked_shape(spec: TensorSpec, datatype: str, claimed: Sequence[int]) -> tuple[int, ...]:
    """Check what a client says of an input. Call it before anything is allocated for the values."""
    if datatype != DATATYPES[spec.dtype]:
        raise InputError(
            f"input '{spec.name}' must have datatype {DATATYPES[spec.dtype]}, but has "
            f"'{datatype}'; convert it to {spec.dtype}, scaled as in the model's training"
        )
    if len(claimed) > _MAX_AXES:
        raise InputError(
            f"input '{spec.name}' has {len(claimed):,} axes; the model takes {spec.shape_text}"
        )
    shape = tuple(claimed)
    if problem := spec.shape_problem(shape):
        raise InputError(problem)
    if spec.axis is not None and not 0 < shape[spec.axis] <= MAX_REQUEST_ROWS:
        raise InputError(
            f"input '{spec.name}' has {shape[spec.axis]} rows; "
            f"send 1 to {MAX_REQUEST_ROWS} in a request"
        )
    return shape


def from_raw_bytes(spec: TensorSpec, shape: tuple[int, ...], raw: bytes) -> Array:
    wanted = prod(shape) * np.dtype(spec.dtype).itemsize
    if len(raw) != wanted:
        raise InputError(
            f"input '{spec.name}' has {len(raw)} bytes, but its shape and datatype need {wanted}"
        )
    return np.frombuffer(raw, spec.dtype).reshape(shape)


def shared_memory_error(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the sidecar does not support shared memory (on '{name}'), since it must see the values; "
        "send and ask for plain tensors"
    )
