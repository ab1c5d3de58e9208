"""Fuzz the parser: any body gives rows or an `InputError`, and a valid one gives its own values."""

import json
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nccr import InputError
from nccr.detector.batch import Batch
from nccr.detector.tensors import TensorSpec
from nccr.serving.dataplane.tensors import DATATYPES, read_tensors
from nccr.serving.errors import UnsupportedError
from nccr.serving.http.documents import serialise_document, tensor_document
from nccr.serving.http.inputs import input_tensors, parse_inference, requested_outputs, wants_binary
from nccr.serving.http.routes import route_of

SPEC = TensorSpec("x", "float32", (2,))
WORDS = ["x", "FP32", "BYTES", "AAAA", "binary_data_size", "shared_memory_region", "classification"]
LEAVES = st.none() | st.booleans() | st.integers(-2, 9) | st.integers() | st.floats()
TEXT = st.sampled_from(WORDS) | st.text(max_size=3)
JSON = st.recursive(
    LEAVES | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
VALID = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [0.5, 1]}
FILES = {"name": "x", "datatype": "BYTES", "shape": [1], "data": ["AAAA"]}


def read(body, length, spec=SPEC):
    document = parse_inference(body, length)
    for output in requested_outputs(document):
        wants_binary(document, output.name)
    found = read_tensors(input_tensors(document), [spec])
    serialise_document(document, "inputs")
    return found


def assert_read_or_refused(body, length):
    with suppress(InputError, UnsupportedError):
        found = read(body, length)
        if isinstance(found, Batch):
            SPEC.validate(found.x)
        else:
            assert {type(file) for file in found.files} == {bytes}


@settings(max_examples=600)
@given(
    st.sampled_from([VALID, FILES]),
    st.dictionaries(st.sampled_from([*VALID, "parameters"]), JSON, max_size=2),
    st.dictionaries(st.sampled_from(["inputs", "outputs", "parameters"]), JSON, max_size=1),
    st.binary(max_size=9),
)
def test_any_json_in_any_field(tensor, fields, others, tail):
    text = json.dumps({"inputs": [tensor | fields]} | others).encode()
    assert_read_or_refused(text + tail, len(text))


@settings(max_examples=600)
@given(
    st.booleans(), st.integers(0, 140), st.integers(0, 4), st.binary(max_size=4), st.integers(-1, 1)
)
def test_any_damage_to_a_valid_body(binary, place, dropped, inserted, shift):
    tensor = tensor_document("x", np.ones((1, 2), "f"), binary=binary)
    body, _ = serialise_document({"inputs": [tensor]}, "inputs")
    damaged = body[:place] + inserted + body[place + dropped :]
    assert_read_or_refused(damaged, min(len(damaged) - 8 * binary + shift, len(damaged)))


@given(st.data(), st.sampled_from(sorted(DATATYPES.keys() - {"object"})), st.booleans())
def test_values_of_every_datatype_arrive_unchanged(data, dtype, binary):
    finite = {"allow_nan": False, "allow_infinity": False} if "float" in dtype else None
    x = data.draw(arrays(dtype, (2, 3), elements=finite))
    body, _ = serialise_document({"inputs": [tensor_document("x", x, binary=binary)]}, "inputs")
    found = read(body, len(body) - binary * x.nbytes, TensorSpec("x", dtype, (3,)))
    np.testing.assert_array_equal(found.x, x, strict=True)


@given(st.lists(st.sampled_from(["v2", "models", "a", "infer", "..", "", "%2e", "a%2Fb", "a;b"])))
def test_a_plain_path_has_no_part_that_servers_read_differently(parts):
    is_plain = route_of("/" + "/".join(parts)).is_plain
    assert is_plain == (bool(parts) and set(parts) <= {"v2", "models", "a", "infer"})
