"""An inference request or response as JSON, with Triton's extension for binary tensors.

In a parsed document, the `data` of a binary tensor is its raw bytes.
"""

from codecs import BOM_UTF8
from math import prod
from typing import Any

import numpy as np
import orjson

from ...detector.errors import InputError
from ...detector.tensors import Array
from ..dataplane.tensors import DTYPES, Raw, datatype_of, from_raw_bytes, to_raw_bytes

Document = dict[str, Any]

HEADER_LENGTH = "Inference-Header-Content-Length"
"""The header that says where a body's JSON ends and its binary tensors begin."""

HOW_TO_SEND_A_FILE = (
    "a file must be the whole body, with its Content-Type, as in "
    "curl -H 'Content-Type: image/jpeg' --data-binary @photo.jpg"
)

_SIZE = "binary_data_size"
_JSON_TYPES: dict[str, set[type]] = {"f": {int, float}, "i": {int}, "u": {int}, "b": {bool}}
_KINDS = {dict: "an object", list: "an array", str: "a string", bool: "true or false"}


def field_of(parent: Document, key: str, kind: type, default: Any = None) -> Any:
    """A field of one type. Null counts as left out, and without a `default` it is required."""
    value = parent.get(key)
    if value is None and default is not None:
        return default
    if type(value) is not kind:
        raise InputError(f"'{key}' must be {_KINDS[kind]}")
    return value


def tensors_of(document: Document, key: str) -> list[Document]:
    tensors: list[Document] = field_of(document, key, list, [])
    if not all(type(tensor) is dict for tensor in tensors):
        raise InputError(f"each of '{key}' must be an object")
    return tensors


def parameters_of(parent: Document) -> Document:
    found: Document = field_of(parent, "parameters", dict, {})
    return found


def json_length(header: str | None, body: Raw) -> int:
    if header is None:
        return len(body)
    if not (header.isascii() and header.isdecimal() and len(header) < 16) or int(header) > len(
        body
    ):
        raise InputError(f"{HEADER_LENGTH} must be a number of bytes, up to the body's {len(body)}")
    return int(header)


def parse_document(body: Raw, length: int, key: str) -> Document:
    """`length` is that of the JSON, and `key` names the tensors whose bytes may follow it."""
    view = memoryview(body)
    try:
        document = orjson.loads(view[len(BOM_UTF8) * (bytes(view[:3]) == BOM_UTF8) : length])
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"the body is not JSON in UTF-8 (at byte {error.pos}: {error.msg.partition(':')[0]}); "
            f"{HOW_TO_SEND_A_FILE}"
        ) from error
    if type(document) is not dict:
        raise InputError("the body must be a JSON object")
    for tensor in tensors_of(document, key):
        if (size := parameters_of(tensor).pop(_SIZE, None)) is None:
            continue
        if type(size) is not int or not 0 <= size <= len(view) - length or tensor.get("data"):
            raise InputError(
                f"{_SIZE} must be a number of bytes that follow the JSON, in place of 'data'; "
                f"{HEADER_LENGTH} says where the JSON ends"
            )
        tensor["data"], length = view[length : length + size], length + size
    if length != len(view):
        raise InputError(f"the body's last {len(view) - length} bytes belong to no tensor")
    return document


def serialise_document(document: Document, key: str) -> tuple[bytes, dict[str, str]]:
    """The body, and the headers that describe it."""
    tensors, binary = [], []
    for tensor in tensors_of(document, key):
        if is_binary(tensor):
            tensor = dict(tensor)
            binary.append(raw := tensor.pop("data"))
            tensor["parameters"] = parameters_of(tensor) | {_SIZE: len(raw)}
        tensors.append(tensor)
    try:
        text = orjson.dumps(document | {key: tensors}, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise InputError("the JSON is nested too deeply") from error
    if not binary:
        return text, {"Content-Type": "application/json"}
    headers = {"Content-Type": "application/octet-stream", HEADER_LENGTH: str(len(text))}
    return b"".join([text, *binary]), headers


def is_binary(tensor: Document) -> bool:
    return isinstance(tensor.get("data"), bytes | memoryview)


def tensor_document(name: str, value: Array, *, binary: bool) -> Document:
    """JSON has no NaN, so there it becomes null."""
    data: object
    if binary:
        data = to_raw_bytes(value)
    elif value.dtype.kind in "OU":
        texts = value.ravel().tolist()
        data = [t.decode(errors="replace") if isinstance(t, bytes) else t for t in texts]
    else:
        data = np.ascontiguousarray(value.ravel())
    return {"name": name, "datatype": datatype_of(value), "shape": [*value.shape], "data": data}


def shape_of(tensor: Document) -> list[int]:
    shape: list[int] = field_of(tensor, "shape", list)
    if not all(type(size) is int for size in shape):
        raise InputError("'shape' must be an array of whole numbers")
    return shape


def listed_values(tensor: Document, dtype: str, count: int) -> Array:
    """A tensor's `count` values from its `data`, which may be nested. Texts stay `str`."""
    name = tensor["name"]
    try:
        # NumPy would make numbers of texts, or give each value the room of the longest text.
        given = np.array(field_of(tensor, "data", list), object).reshape(-1)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"input '{name}' needs an array of values as its 'data'") from error
    if not set(map(type, given.tolist())) <= _JSON_TYPES.get(np.dtype(dtype).kind, {str}):
        if None in given.tolist():
            raise InputError(f"input '{name}' has null in its 'data'; fill in missing values")
        raise InputError(
            f"input '{name}' has 'data' that is ragged, or is not all {tensor['datatype']}"
        )
    if len(given) != count:
        raise InputError(f"input '{name}' has {len(given)} values, but its shape needs {count}")
    try:
        with np.errstate(over="ignore"):  # Infinity is refused later, with its row's number.
            return given.astype(dtype)
    except OverflowError as error:
        raise InputError(f"input '{name}' has values outside {dtype}") from error


def read_output(tensor: Document) -> Array | None:
    """None if NumPy lacks the datatype, or the values do not fit the shape."""
    try:
        dtype, shape = DTYPES[tensor["datatype"]], shape_of(tensor)
        if is_binary(tensor):
            return from_raw_bytes("", tensor["data"], dtype, prod(shape)).reshape(shape)
        values = listed_values(tensor, dtype, prod(shape))
        if dtype == "object":
            values = np.array([text.encode() for text in values], object)
        return values.reshape(shape)
    except (LookupError, TypeError, ValueError):
        return None
