import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.tensors import TensorSpec
from nccr.serving.codec import decode_inputs
from nccr.serving.protocol import ModelInferRequest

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
        (ModelInferRequest(), FLOATS, "one input, named 'x'"),
    ],
)
def test_malformed_tensors(bad, spec, message):
    with pytest.raises(InputError, match=message):
        decode_input(bad, spec)


@given(
    st.lists(st.integers(-2, 3) | st.integers(-(2**63), 2**63 - 1), max_size=3), st.integers(0, 24)
)
@example([3, 2], 24)
@example([-1, 2], 8)
def test_only_a_true_shape_is_decoded(shape, size):
    sent = request(shape, raw=[bytes(size)])
    if size and shape == [size / 8, 2]:
        assert list(decode_input(sent, FLOATS).shape) == shape
    else:
        with pytest.raises(InputError):
            decode_input(sent, FLOATS)
