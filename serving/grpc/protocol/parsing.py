"""Parse a request, unless parsing alone would take far more memory than its size."""

from ....detector.errors import InputError
from ...limits import MAX_FIELDS, MAX_TYPED_BYTES
from .messages import Message, ModelInferRequest, parse

_SMALL_BYTES = 2**16
_RAW_CONTENTS = ModelInferRequest.DESCRIPTOR.fields_by_name["raw_input_contents"].number
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def parse_request(name: str, payload: bytes) -> Message:
    if len(payload) > _SMALL_BYTES:
        if name != "ModelInferRequest":
            raise InputError(f"a {name} may have {_SMALL_BYTES:,} bytes, not {len(payload):,}")
        typed = len(payload) - _raw_bytes(payload)
        if typed > MAX_TYPED_BYTES:
            raise InputError(
                f"the request has {typed:,} bytes outside raw_input_contents, and the limit is "
                f"{MAX_TYPED_BYTES:,}; send large tensors as raw contents"
            )
    return parse(name, payload)


def _raw_bytes(payload: bytes) -> int:
    """Add up the sizes of the raw contents, by stepping over the message's outermost fields."""
    position = total = 0
    for _ in range(MAX_FIELDS):
        tag, position = _varint(payload, position)
        number, kind = divmod(tag, 8)
        if kind in (_VARINT, _DELIMITED):
            value, position = _varint(payload, position)
            size = value if kind == _DELIMITED else 0
        elif kind in _FIXED_SIZES:
            size = _FIXED_SIZES[kind]
        else:
            raise _malformed()
        position += size
        total += size if number == _RAW_CONTENTS else 0
        if position > len(payload):
            raise _malformed()
        if position == len(payload):
            return total
    raise InputError(f"the request has more than {MAX_FIELDS:,} tensors and parameters")


def _varint(payload: bytes, position: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(payload[position : position + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, position + place + 1
    raise _malformed()


def _malformed() -> InputError:
    return InputError("the message is not a valid inference.ModelInferRequest")
