"""Parse a request, unless parsing alone would take far more memory than its size."""

from collections.abc import Iterator
from itertools import count

from ....detector.errors import InputError
from ...limits import MAX_FIELDS, MAX_TYPED_BYTES
from .messages import Message, ModelInferRequest, message_class, parse

SMALL_BYTES = 2**16
"""A message up to this size is safe to parse, whatever it holds."""

_Plan = dict[int, "_Plan | None"]


def _numbers(message: type[Message], **inner: "_Plan | None") -> _Plan:
    return {message.DESCRIPTOR.fields_by_name[name].number: plan for name, plan in inner.items()}


_CONTENTS = _numbers(
    message_class("InferTensorContents"),
    fp32_contents=None,
    fp64_contents=None,
    bytes_contents=None,
)
_BULK = _numbers(
    ModelInferRequest,
    raw_input_contents=None,
    inputs=_numbers(ModelInferRequest.InferInputTensor, contents=_CONTENTS),
)
"""The fields that take no more room once they are parsed, by the numbers that lead to them."""
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def parse_request(name: str, payload: bytes) -> Message:
    if len(payload) > SMALL_BYTES:
        if name != "ModelInferRequest":
            raise InputError(f"a {name} may have {SMALL_BYTES:,} bytes, not {len(payload):,}")
        typed = len(payload) - _bulk_bytes(memoryview(payload), _BULK, count(1))
        if typed > MAX_TYPED_BYTES:
            raise InputError(
                f"the request has {typed:,} bytes outside its raw, float and BYTES contents, and "
                f"the limit is {MAX_TYPED_BYTES:,}; send large tensors as raw contents"
            )
    return parse(name, payload)


def _bulk_bytes(message: memoryview, plan: _Plan, fields: Iterator[int]) -> int:
    """Add up the sizes of the plan's fields, by stepping over the message. `fields` counts them."""
    position = total = 0
    while position < len(message):
        if next(fields) > MAX_FIELDS:
            raise InputError(f"the request has more than {MAX_FIELDS:,} tensors and other fields")
        tag, position = _varint(message, position)
        number, kind = divmod(tag, 8)
        if kind in (_VARINT, _DELIMITED):
            value, position = _varint(message, position)
            size = value if kind == _DELIMITED else 0
        elif kind in _FIXED_SIZES:
            size = _FIXED_SIZES[kind]
        else:
            raise _malformed()
        if position + size > len(message):
            raise _malformed()
        if number in plan and kind == _DELIMITED:
            inner, part = plan[number], message[position : position + size]
            total += size if inner is None else _bulk_bytes(part, inner, fields)
        position += size
    return total


def _varint(payload: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(payload[position : position + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, position + place + 1
    raise _malformed()


def _malformed() -> InputError:
    return InputError("the message is not a valid inference.ModelInferRequest")
