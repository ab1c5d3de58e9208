import tracemalloc
from math import prod

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.tensors import FREE, TensorSpec
from nccr.serving.grpc.protocol.inputs import decode_inputs
from nccr.serving.grpc.protocol.messages import ModelInferRequest
from nccr.serving.grpc.protocol.parsing import parse_request

FLOATS, BYTES = TensorSpec("x", "float32", (2,)), TensorSpec("x", "uint8", (2,))


def decode_input(request, spec):
    return decode_inputs(request, [spec]).x


def request(shape, datatype="FP32", raw=None, **contents):
    tensor = {"name": "x", "datatype": datatype, "shape": shape, "contents": contents}
    return ModelInferRequest(inputs=[tensor], raw_input_contents=raw)


def test_raw_and_typed_contents_agree():
    x = np.float32([[1, 2], [3, 4]])
    for form in ({"raw": [x.tobytes()]}, {"fp32_contents": [1, 2, 3, 4]}):
        np.testing.assert_array_equal(decode_input(request([2, 2], **form), FLOATS), x, strict=True)


@pytest.mark.parametrize(
    ("bad", "spec", "message"),
    [
        (request([1, 2], raw=[bytes(7)]), FLOATS, "7 bytes.*need 8"),
        (request([1, 2], raw=[bytes(8)] * 2), FLOATS, "once"),
        (request([1, 2], raw=[bytes(8)], fp32_contents=[1, 2]), FLOATS, "once"),
        (request([1, 2], fp64_contents=[1, 2]), FLOATS, "0 values in fp32_contents"),
        (request([5000, 2], raw=[bytes(40000)]), FLOATS, "send 1 to 4096"),
        (request([1, 2], "UINT8", uint_contents=[1, 256]), BYTES, "outside uint8"),
        (request([1] * 10**5, raw=[bytes(4)]), FLOATS, "100,000 axes"),
        (ModelInferRequest(), FLOATS, "one input, named 'x'"),
    ],
)
def test_malformed_tensors(bad, spec, message):
    with pytest.raises(InputError, match=message):
        decode_input(bad, spec)


SIZES = st.integers(-2, 4) | st.integers(2**20, 2**34) | st.integers(-(2**63), 2**63 - 1)
SPECS = [FLOATS, TensorSpec("x", "float32", (FREE,)), TensorSpec("x", "float32", (FREE, FREE), 1)]


@given(st.sampled_from(SPECS), st.lists(SIZES, max_size=4), st.integers(0, 32), st.booleans())
@example(FLOATS, [3, 2], 24, False)
@example(FLOATS, [-1, 2], 8, False)
@example(SPECS[1], [1, 2**30], 8, True)
@example(SPECS[1], [4, 2**62 + 1], 16, False)  # In 64 bits, the product comes to 4.
@example(SPECS[2], [-1, 2, -2], 16, True)
@example(SPECS[2], [2, 1, 2], 16, True)
def test_only_a_true_shape_is_decoded_and_a_lie_allocates_nothing(spec, shape, size, typed):
    contents = {"fp32_contents": [0] * (size // 4)} if typed else {"raw": [bytes(size)]}
    sent = request(shape, **contents)
    true = (
        len(shape) == len(spec.shape)
        and all(n > 0 and wanted in (FREE, n) for n, wanted in zip(shape, spec.shape, strict=True))
        and prod(shape) == (size // 4 if typed else size / 4)
    )
    tracemalloc.start()
    try:
        decoded = list(spec.from_rows(decode_input(sent, spec)).shape)
    except InputError:
        decoded = None
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert decoded == (shape if true else None)
    assert peak < 2**20


@given(st.data(), st.sampled_from([2, 2**14]))
def test_a_damaged_message_is_refused_or_decodes_to_the_rows_that_it_holds(data, width):
    spec = TensorSpec("x", "float32", (width,))
    wire = bytearray(request([2, width], raw=[bytes(8 * width)]).SerializeToString())
    for _ in range(data.draw(st.integers(0, 2))):
        wire[data.draw(st.integers(0, 24))] = data.draw(st.integers(0, 255))
    cut = data.draw(st.just(0) | st.integers(0, 16))
    try:
        x = decode_input(parse_request("ModelInferRequest", bytes(wire[: len(wire) - cut])), spec)
    except InputError:
        return
    assert (x.shape, cut) == ((2, width), 0)
