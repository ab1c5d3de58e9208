"""The protocol's datatypes, and the reading of tensors that all transports share."""

import base64
import struct
from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ...detector.batch import Batch, require_names
from ...detector.errors import InputError
from ...detector.tensors import TEXT, Array, TensorSpec, as_sent
from ..errors import UnsupportedError
from ..limits import MAX_REQUEST_ROWS
from .api import EncodedInputs

DATATYPES = {
    "bool": "BOOL",
    **{f"uint{bits}": f"UINT{bits}" for bits in (8, 16, 32, 64)},
    **{f"int{bits}": f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "object": "BYTES",
}
"""The protocol's name for each of NumPy's types."""
DTYPES = {datatype: dtype for dtype, datatype in DATATYPES.items()}

Raw = bytes | memoryview

_BY_DTYPE = {np.dtype(dtype): datatype for dtype, datatype in DATATYPES.items()}
_MAX_AXES = 32
_LENGTH = struct.Struct("<I")
"""In raw contents, each value of a BYTES tensor begins with its length."""


class InputTensor(NamedTuple):
    """One input of a request, as the client describes it."""

    name: str
    datatype: str
    shape: Sequence[int]
    contents: Raw | Callable[[str, int], Array] | None
    """Raw bytes, or a function from a dtype and a count to the values. None in shared memory."""


def read_tensors(
    tensors: Sequence[InputTensor], specs: Sequence[TensorSpec]
) -> Batch | EncodedInputs:
    """The first of `specs` is the guarded input, which may come as files."""
    require_names([tensor.name for tensor in tensors], sent := as_sent(specs))
    by_name, values, files = {tensor.name: tensor for tensor in tensors}, {}, None
    for spec in sent:
        tensor = by_name[spec.name]
        if tensor.datatype == "BYTES" and spec is specs[0]:
            given = _values(tensor, TEXT, (_file_count(tensor),)).tolist()
            files = [_from_base64(f, spec.name) if isinstance(f, str) else f for f in given]
        else:
            shape = checked_shape(spec, tensor.datatype, tensor.shape)
            values[spec.name] = _values(tensor, spec.dtype, shape)
    return EncodedInputs(files, values) if files else Batch.of(values, specs)


def claimed_rows(shape: Sequence[int]) -> int:
    return min(max(shape[0], 1), MAX_REQUEST_ROWS) if shape else 1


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


def _file_count(tensor: InputTensor) -> int:
    shape = list(tensor.shape[:3])
    if not shape or shape[1:] not in ([], [1]) or not 0 < shape[0] <= MAX_REQUEST_ROWS:
        raise InputError(
            f"input '{tensor.name}' holds files, so its shape must be [n] or [n, 1], "
            f"with n from 1 to {MAX_REQUEST_ROWS}"
        )
    return shape[0]


def _from_base64(text: str, name: str) -> bytes:
    """Only JSON gives a value as text."""
    try:  # The base64 program breaks its lines.
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise InputError(
            f"in JSON, input '{name}' must hold each file as plain base64 text"
        ) from error


def _values(tensor: InputTensor, dtype: str, shape: tuple[int, ...]) -> Array:
    contents, count = tensor.contents, prod(shape)
    if contents is None:
        raise shared_memory_error(tensor.name)
    if callable(contents):
        return contents(dtype, count).reshape(shape)
    return from_raw_bytes(tensor.name, contents, dtype, count).reshape(shape)


def from_raw_bytes(name: str, raw: Raw, dtype: str, count: int) -> Array:
    """`count` values, flat."""
    if dtype != "object":
        if len(raw) != (wanted := count * np.dtype(dtype).itemsize):
            raise InputError(
                f"input '{name}' has {len(raw)} bytes, but its shape and datatype need {wanted}"
            )
        return np.frombuffer(raw, dtype)
    texts: list[bytes] = []
    end = 0
    while len(texts) < count and end + _LENGTH.size <= len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        texts.append(bytes(raw[start:end]))
    if len(texts) != count or end != len(raw):
        raise InputError(
            f"input '{name}' does not hold the {count} values of its shape, each after its "
            "length in 4 little-endian bytes"
        )
    return np.array(texts, object)


def to_raw_bytes(value: Array) -> bytes:
    if value.dtype.kind not in "OU":
        return value.tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in encoded_texts(value))


def encoded_texts(value: Array) -> list[bytes]:
    return [text if isinstance(text, bytes) else text.encode() for text in value.ravel().tolist()]


def datatype_of(value: Array) -> str:
    return _BY_DTYPE.get(value.dtype, "BYTES")


def shared_memory_error(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the sidecar does not support shared memory (on '{name}'), since it must see the values; "
        "send and ask for plain tensors"
    )
