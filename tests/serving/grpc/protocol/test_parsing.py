import pytest

from nccr import InputError
from nccr.serving.grpc.protocol.messages import ModelInferRequest
from nccr.serving.grpc.protocol.parsing import parse_request


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"\x2a\x00" * 10**6, "more than 8,192 tensors"),  # Empty inputs.
        (
            lambda: ModelInferRequest(raw_input_contents=[b""] * 10**5).SerializeToString(),
            "more than 8,192 tensors",
        ),
        (lambda: ModelInferRequest(id="x" * 2**24).SerializeToString(), "as raw contents"),
        (lambda: b"\x3a\xff\xff\xff\xff\x0f" + bytes(2**17), "not a valid"),  # Claims 4 GiB.
        (lambda: b"\xff" * 2**17, "not a valid"),
    ],
)
def test_a_message_that_would_swell_is_not_parsed(make, message):
    with pytest.raises(InputError, match=message):
        parse_request("ModelInferRequest", make())
