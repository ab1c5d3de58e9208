"""From an HTTP request's body to the data plane's request."""

from collections.abc import Mapping
from functools import partial
from math import prod

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import FREE, TensorSpec
from ..dataplane.api import RequestedOutput
from ..dataplane.tensors import DATATYPES, InputTensor, Raw, to_raw_bytes
from ..limits import MAX_FIELDS, MAX_TYPED_BYTES
from .documents import (
    Document,
    field_of,
    is_binary,
    listed_values,
    parameters_of,
    parse_document,
    shape_of,
    tensors_of,
)


def parse_inference(body: Raw, length: int) -> Document:
    """`length` is that of the JSON."""
    if length > MAX_TYPED_BYTES:
        raise InputError(
            f"the request has {length:,} bytes of JSON, and the limit is {MAX_TYPED_BYTES:,}; "
            "send large tensors as binary data"
        )
    document = parse_document(body, length, "inputs")
    if sum(len(tensors_of(document, key)) for key in ("inputs", "outputs")) > MAX_FIELDS:
        raise InputError(f"the request has more than {MAX_FIELDS:,} tensors")
    return document


def bare_file(body: Raw, spec: TensorSpec, class_output: str, query: Mapping[str, str]) -> Document:
    """The request that a picture or sound file stands for, when it is the whole body."""
    data = to_raw_bytes(np.array([bytes(body)], object))
    document: Document = {
        "inputs": [{"name": spec.name, "datatype": "BYTES", "shape": [1], "data": data}]
    }
    if (count := query.get("classification")) is not None:
        if not (count.isascii() and count.isdecimal() and len(count) < 16):
            raise InputError("?classification takes a number of classes, such as 3")
        document["outputs"] = [{"name": class_output, "parameters": {"classification": int(count)}}]
    return document


def bare_tensor(body: Raw, spec: TensorSpec) -> Document:
    """Triton's raw binary request: one row's values with no JSON, answered in binary."""
    if spec.row_shape.count(FREE) > 1:
        raise InputError(f"the model takes {spec.shape_text}, so send the shape in a JSON header")
    rest = max(len(body) // np.dtype(spec.dtype).itemsize // abs(prod(spec.row_shape)), 1)
    shape = [1 if i == spec.axis else rest if n == FREE else n for i, n in enumerate(spec.shape)]
    tensor = {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": shape}
    return {
        "inputs": [tensor | {"data": memoryview(body)}],
        "parameters": {"binary_data_output": True},
    }


def input_tensors(document: Document) -> list[InputTensor]:
    return [
        InputTensor(
            field_of(tensor, "name", str),
            field_of(tensor, "datatype", str),
            shape_of(tensor),
            None
            if "shared_memory_region" in parameters_of(tensor)
            else tensor["data"]
            if is_binary(tensor)
            else partial(listed_values, tensor),
        )
        for tensor in tensors_of(document, "inputs")
    ]


def requested_outputs(document: Document) -> list[RequestedOutput]:
    return [
        RequestedOutput(
            field_of(output, "name", str),
            parameters_of(output).get("classification", 0),
            "shared_memory_region" in parameters_of(output),
        )
        for output in tensors_of(document, "outputs")
    ]


def wants_binary(document: Document, name: str) -> bool:
    """Whether the client asks for this output as binary data."""
    usual = parameters_of(document).get("binary_data_output")
    own = (parameters_of(o) for o in tensors_of(document, "outputs") if o.get("name") == name)
    return next(own, {}).get("binary_data", usual) is True
