"""What no bundle guards reaches the upstream as it came. tritonclient makes the calls."""

import queue
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2

from nccr.serving.grpc.protocol.messages import INFER, STREAM_INFER
from tests.support.sidecars import refusal, running, tensors
from tests.support.upstreams import raw_server, reply, zeros


@contextmanager
def in_front(golden_path, handle, **options):
    """Also yields the calls that the upstream got: each one's method and messages."""
    calls = []

    def noting(method, payloads, context):
        if method.endswith("Ready"):
            return iter([service_pb2.ServerReadyResponse(ready=True).SerializeToString()])
        calls.append((method, received := []))
        return handle(method, (received.append(p) or p for p in payloads), context)

    with (
        raw_server(noting) as address,
        running(
            {"digits": golden_path}, upstream=address, scoring_deadline=60, **options
        ) as served,
        grpc.insecure_channel(served.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield served, channel, calls


def empty(method, payloads, context):
    next(payloads)
    yield b""


def streamed(response):
    return service_pb2.ModelStreamInferResponse(infer_response=response).SerializeToString()


def decoupled(method, payloads, context):
    """As Triton serves such a model: in streams only, with as many answers as the id says."""
    if method == INFER:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "a decoupled model needs a stream")
    for request in map(service_pb2.ModelInferRequest.FromString, payloads):
        for number in range(int(request.id)):
            yield streamed(reply(np.float32(number).tobytes(), [1]))


def stream(client, requests):
    ends = queue.SimpleQueue()
    client.start_stream(lambda result, error: ends.put(result or error))
    for model, x, request_id in requests:
        client.async_stream_infer(model, tensors(x), request_id=request_id)
    client.stop_stream()
    return [ends.get() for _ in range(ends.qsize())]


def test_a_decoupled_model_gives_any_number_of_answers_on_one_stream(golden_path, clean):
    with in_front(golden_path, decoupled, mode="enforce", pass_through=["words"]) as found:
        sidecar, _, calls = found
        answers = stream(sidecar.client, [("words", clean[:1], count) for count in "302"])
    assert [answer.as_numpy("logits").item() for answer in answers] == [0, 1, 2, 0, 1]
    assert [(method, len(payloads)) for method, payloads in calls] == [(STREAM_INFER, 3)]


@pytest.mark.parametrize("mode", ["shadow", "enforce"])
def test_several_answers_from_a_guarded_name_pass_only_in_shadow_mode(golden_path, clean, mode):
    with in_front(golden_path, decoupled, mode=mode) as (sidecar, _, _):
        answers = stream(sidecar.client, [("digits", clean[:1], "3")])
        assert sidecar.unscored("disagreement") == 1
    if mode == "shadow":
        assert [answer.as_numpy("logits").item() for answer in answers] == [0, 1, 2]
    else:
        assert ["no verdict" in answer.message() for answer in answers] == [True]


def test_repository_and_shared_memory_calls_go_through(golden_path):
    with in_front(golden_path, empty, mode="enforce") as (sidecar, _, calls):
        client = sidecar.client
        client.load_model("other")
        client.load_model("digits", config="{}")
        client.unload_model("other")
        client.register_system_shared_memory("region", "/key", 64)
        client.get_system_shared_memory_status()
        client.unregister_cuda_shared_memory("region")
        client.update_trace_settings("other", {"trace_rate": "1"})
        # A config could make an ensemble around the guarded model.
        assert refusal(client.load_model, "other", config="{}")[0] == "PERMISSION_DENIED"
    assert len(calls) == 7
    wanted = service_pb2.SystemSharedMemoryRegisterRequest(name="region", key="/key", byte_size=64)
    assert calls[3][1] == [wanted.SerializeToString()]


@pytest.mark.parametrize("mode", ["shadow", "enforce", "mask"])
def test_a_guarded_tensor_in_shared_memory_is_answered_only_in_shadow_mode(golden_path, mode):
    shared = triton.InferInput("image", [2, 1, 8, 8], "FP32")
    shared.set_shared_memory("region", 512)
    options = {"mode": mode, "on_error": "open", "pass_through": ["other"]}
    with in_front(golden_path, empty, **options) as (sidecar, _, calls):
        sidecar.client.infer("other", [shared])
        if mode == "shadow":
            assert (
                not sidecar.client.infer("digits", [shared])
                .get_response()
                .parameters["nccr_scored"]
                .bool_param
            )
            assert sidecar.unscored("malformed") == 2
        else:
            assert refusal(sidecar.client.infer, "digits", [shared])[0] == "UNIMPLEMENTED"
    assert len(calls) == 1 + (mode == "shadow")


def test_large_typed_contents_and_unknown_fields_arrive_byte_for_byte(golden_path):
    tensor = {"name": "ids", "datatype": "INT64", "contents": {"int64_contents": [-1] * 2_000_000}}
    request = service_pb2.ModelInferRequest(model_name="other", inputs=[tensor])
    payload = request.SerializeToString() + b"\xf8\x06\x07"
    assert len(payload) > 2**24
    with in_front(golden_path, empty) as (_, channel, calls):
        channel.unary_unary(INFER)(payload, timeout=60)
    assert calls == [(INFER, [payload])]


@pytest.mark.parametrize("model", ["digits", "other"])
@pytest.mark.parametrize("method", [INFER, STREAM_INFER])
def test_metadata_goes_both_ways(golden_path, clean, method, model):
    heard = {}

    def answer(method, payloads, context):
        heard.update(context.invocation_metadata())
        context.send_initial_metadata([("first", "1")])
        context.set_trailing_metadata([("last-bin", b"\x00\xff")])
        response = zeros(service_pb2.ModelInferRequest.FromString(next(payloads)), context)
        yield response.SerializeToString() if method == INFER else streamed(response)

    tensor = {"name": "image", "datatype": "FP32", "shape": [1, 1, 8, 8]}
    request = service_pb2.ModelInferRequest(
        model_name=model, inputs=[tensor], raw_input_contents=[clean[:1].tobytes()]
    )
    sent = {
        "x-tenant": "seven",
        "custom-bin": b"\x00\x01",
        "grpc-own-bin": b"\x00\x02",
        "traceparent": "a",
    }
    with in_front(golden_path, answer) as (_, channel, _):
        call = channel.unary_stream(method)(request.SerializeToString(), metadata=[*sent.items()])
        assert len(list(call)) == 1
    assert sent.items() <= heard.items()
    # In a stream, each guarded request is a call of its own, whose metadata is not the stream's.
    if (method, model) != (STREAM_INFER, "digits"):
        assert dict(call.initial_metadata())["first"] == "1"
        assert dict(call.trailing_metadata())["last-bin"] == b"\x00\xff"


def test_an_unknown_service_needs_pass_through_outside_shadow_mode(golden_path, clean):
    def echo(method, payloads, context):
        yield from payloads
        context.abort(grpc.StatusCode.ABORTED, "the end")

    with in_front(golden_path, echo, mode="enforce", pass_through=["listed.Service"]) as found:
        _, channel, calls = found
        call = channel.stream_stream("/listed.Service/Echo")(iter([b"a", b"b"]))
        assert [next(call), next(call)] == [b"a", b"b"]
        assert (call.code(), call.details()) == (grpc.StatusCode.ABORTED, "the end")
        refused = channel.unary_stream("/tensorflow.serving.PredictionService/Predict")(b"a")
        assert refused.code() == grpc.StatusCode.PERMISSION_DENIED
    assert len(calls) == 1
