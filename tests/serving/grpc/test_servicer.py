"""What users of tritonclient and grpcurl rely on."""

import asyncio
import queue

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.grpc.aio as triton_aio
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from tritonclient.grpc import service_pb2, service_pb2_grpc

from tests.support.sidecars import refusal, running, tensors


@pytest.fixture(scope="module")
def served(golden_path):
    with running({"digits": golden_path}, max_message_mib=1) as sidecar:
        yield sidecar


@pytest.fixture
def channel(served):
    with grpc.insecure_channel(served.address) as opened:
        yield opened


def assert_answers(answer, golden, x):
    np.testing.assert_allclose(
        answer.as_numpy("logits"), golden.check(x).outputs["logits"], atol=1e-4
    )


def test_callbacks_and_asyncio(served, golden, clean):
    answers = queue.SimpleQueue()
    served.client.async_infer("digits", tensors(clean), lambda result, error: answers.put(result))
    assert_answers(answers.get(timeout=60), golden, clean)

    async def ask():
        async with triton_aio.InferenceServerClient(served.address) as client:
            return await client.infer("digits", tensors(clean), model_version="1")

    assert_answers(asyncio.run(ask()), golden, clean)


def test_a_stream_keeps_its_order_and_outlives_a_bad_request(served, golden, mixed):
    rows = [mixed[i % 50 : i % 50 + 1 + i % 3] for i in range(100)]
    rows[40] = rows[40][:, 0]
    answers = queue.SimpleQueue()
    with triton.InferenceServerClient(served.address) as client:
        client.start_stream(lambda result, error: answers.put(result or error))
        for number, x in enumerate(rows):
            client.async_stream_infer("digits", tensors(x), request_id=str(number))
        client.stop_stream()
    for number, x in enumerate(rows):
        answer = answers.get_nowait()
        if number == 40:
            assert "add a channel axis" in answer.message()
            continue
        assert_answers(answer, golden, x)
        response = answer.get_response()
        assert response.id == str(number)
        assert response.parameters["triton_final_response"].bool_param
        assert response.parameters["nccr_flagged"].bool_param == golden.check(x).flagged.any()


def test_typed_contents(channel, golden, clean):
    contents = {"fp32_contents": clean.ravel()}
    tensor = {"name": "image", "datatype": "FP32", "shape": clean.shape, "contents": contents}
    request = service_pb2.ModelInferRequest(model_name="digits", inputs=[tensor])
    response = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    assert_answers(triton.InferResult(response), golden, clean)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compression_does_not_lift_the_size_limit(served, golden, clean, algorithm):
    assert_answers(served.infer(clean, compression_algorithm=algorithm), golden, clean)
    huge = np.zeros((8192, 1, 8, 8), "f")
    assert refusal(served.infer, huge, compression_algorithm=algorithm)[0] == "RESOURCE_EXHAUSTED"


def test_class_count(served, golden, clean):
    def top(count, name="logits"):
        wanted = triton.InferRequestedOutput(name, class_count=count)
        return served.infer(clean[:4], wanted).as_numpy(name)

    logits = golden.check(clean[:4]).outputs["logits"]
    pairs = np.array([[text.split(b":") for text in row] for row in top(3)]).astype(float)
    np.testing.assert_array_equal(pairs[..., 1], np.argsort(-logits)[:, :3])
    np.testing.assert_allclose(pairs[..., 0], -np.sort(-logits)[:, :3], atol=1e-4)
    assert top(2**40).shape == (4, 10)
    assert refusal(top, -1)[0] == refusal(top, 1, "nccr_reason")[0] == "INVALID_ARGUMENT"


def test_statistics_and_the_index(golden_path, clean):
    with running({"digits": golden_path, "idle": golden_path}) as sidecar:
        for x in (clean[:2], clean[:2], clean[:5]):
            sidecar.infer(x)
        refusal(sidecar.infer, clean[:0])
        used, idle = sidecar.client.get_inference_statistics().model_stats
        index = sidecar.client.get_model_repository_index().models
        assert refusal(sidecar.client.get_inference_statistics, "other")[0] == "NOT_FOUND"
    totals = used.inference_stats
    assert (used.inference_count, used.execution_count, idle.inference_count) == (9, 3, 0)
    assert (totals.success.count, totals.fail.count, totals.queue.count) == (3, 1, 3)
    assert totals.success.ns > totals.compute_infer.ns > 0
    assert [(b.batch_size, b.compute_infer.count) for b in used.batch_stats] == [(2, 2), (5, 1)]
    assert [(m.name, m.state) for m in index] == [("digits", "READY"), ("idle", "READY")]


def test_every_other_rpc_is_refused_with_a_reason(channel):
    refused = {}
    for method in service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods:
        try:
            channel.unary_unary(f"/inference.GRPCInferenceService/{method.name}")(b"")
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNIMPLEMENTED:
                refused[method.name] = error.details()
    assert len(refused) == 10
    assert not [text for text in refused.values() if "no such RPC" in text]
    assert "reloaded when their files change" in refused["RepositoryModelLoad"]


def test_a_parameter_that_is_lacking_is_refused_not_ignored(served, clean):
    shared = triton.InferRequestedOutput("logits")
    shared.set_shared_memory("region", 40)
    assert refusal(served.infer, clean[:1], shared)[0] == "UNIMPLEMENTED"
    assert refusal(served.infer, clean[:1], sequence_id=3)[0] == "UNIMPLEMENTED"


def test_bytes_that_are_no_request(channel):
    with pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(b"\xff\xff\xff")
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_reflection_describes_every_service(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = DescriptorPool(database)
    methods = {m.name for s in database.get_services() for m in pool.FindServiceByName(s).methods}
    assert {"ModelInfer", "ModelStreamInfer", "Check"} < methods
