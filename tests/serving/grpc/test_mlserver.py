"""The sidecar in front of a real MLServer."""

import queue

import grpc
import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from onnx import numpy_helper
from tritonclient.grpc import service_pb2, service_pb2_grpc

from benchmarks.mlserver.launch import PROGRAM, mlserver
from nccr.detector.detector import bundle_of
from tests.support.sidecars import eventually, infer, refusal, running, tensors

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="needs scripts/setup-mlserver")


@pytest.fixture(scope="module")
def upstream(golden):
    same = bundle_of(golden).probe.model
    other = onnx.ModelProto.FromString(same)
    for weight in other.graph.initializer:
        if weight.dims[:1] == [10]:  # Every class moves up by one.
            moved = np.roll(numpy_helper.to_array(weight), 1, axis=0)
            weight.CopyFrom(numpy_helper.from_array(moved, weight.name))
    models = {"digits": same, "unguarded": same, "retrained": other.SerializeToString()}
    with mlserver(models) as server:
        yield server.address


@pytest.fixture
def in_front(golden_path, upstream):
    bundles = {"digits": golden_path, "retrained": golden_path}
    return lambda **options: running(bundles, upstream=upstream, scoring_deadline=60, **options)


@pytest.fixture
def direct(upstream):
    with triton.InferenceServerClient(upstream) as client:
        yield client


def test_the_answer_is_the_upstreams_and_the_verdict_is_added(in_front, direct, golden_rows):
    x = golden_rows["x"]
    with in_front() as sidecar:
        plain = sidecar.infer(x, request_id="a").get_response()
        both = sidecar.infer(x, "nccr_reason", "logits")
        alone = sidecar.infer(x, "nccr_flagged")
        assert sidecar.metric("nccr_upstream_rows_total", agreement="same") == 3 * len(x)
        assert sidecar.metric("nccr_upstream_rows_total", agreement="different") == 0
    assert plain.parameters["nccr_flagged"].bool_param
    for name in [name for name in plain.parameters if name.startswith("nccr_")]:
        del plain.parameters[name]
    assert plain == infer(direct, x, request_id="a").get_response()
    assert both.as_numpy("nccr_reason").astype(str).tolist() == golden_rows["reason"].tolist()
    assert both.as_numpy("logits").tobytes() == plain.raw_output_contents[0]
    assert alone.as_numpy("logits") is None
    np.testing.assert_array_equal(alone.as_numpy("nccr_flagged"), golden_rows["flagged"])


def test_a_name_that_the_upstream_lacks_is_reported(golden_path, upstream, logged):
    with running({"digits": golden_path, "misnamed": golden_path}, upstream=upstream) as sidecar:
        eventually(lambda: sidecar.metric("nccr_upstream_up", "misnamed") == 0)
        assert sidecar.metric("nccr_upstream_up") == 1
        assert not sidecar.client.is_server_ready()
    assert [line["model"] for line in logged()[1] if "NAME=" in line["message"]] == ["misnamed"]


def test_unknown_models_errors_and_questions_pass_through(in_front, direct, adversarial):
    with in_front(mode="enforce", pass_through=["unguarded", "missing"]) as sidecar:
        passed = sidecar.infer(adversarial, model="unguarded", request_id="a").get_response()
        assert passed.parameters["nccr_reason"].string_param == "unscored"
        for name in [name for name in passed.parameters if name.startswith("nccr_")]:
            del passed.parameters[name]
        assert (
            passed == infer(direct, adversarial, model="unguarded", request_id="a").get_response()
        )
        missing = refusal(sidecar.infer, adversarial, model="missing")
        assert missing == refusal(infer, direct, adversarial, model="missing")
        assert missing[0] == "NOT_FOUND"
        assert refusal(sidecar.infer, adversarial)[0] == "FAILED_PRECONDITION"
        client = sidecar.client
        eventually(client.is_server_ready)
        assert client.get_server_metadata().name == "mlserver"
        assert client.get_model_metadata("digits") == direct.get_model_metadata("digits")
        assert client.get_model_repository_index() == direct.get_model_repository_index()
        client.unload_model("unguarded")
        assert refusal(infer, direct, adversarial, model="unguarded")[0] == "NOT_FOUND"
        client.load_model("unguarded")
        assert direct.is_model_ready("unguarded")


@pytest.mark.parametrize("scoring", ["before", "after"])
def test_another_model_upstream_is_noticed(in_front, clean, logged, scoring):
    with in_front(scoring=scoring) as sidecar:
        answer = sidecar.infer(clean, model="retrained").get_response()
        count = eventually(
            lambda: sidecar.metric("nccr_upstream_rows_total", "retrained", agreement="different")
        )
        labels = {"model": "retrained", "cause": "disagreement"}
        assert eventually(lambda: sidecar.metric("nccr_unscored_total", **labels)) == len(clean)
    assert count == len(clean)
    assert not answer.parameters["nccr_scored"].bool_param
    assert ("disagreement", "retrained") in [(n["event"], n.get("model")) for n in logged()[1]]


def test_raw_and_typed_answers_are_masked(in_front, golden, mixed):
    expected = golden.check(mixed)
    wanted = np.where(expected.flagged[:, None], np.nan, expected.outputs["logits"])
    contents = {"fp32_contents": mixed.ravel()}
    tensor = {"name": "image", "datatype": "FP32", "shape": mixed.shape, "contents": contents}
    outputs = [{"name": "logits"}, {"name": "nccr_flagged"}]
    request = service_pb2.ModelInferRequest(model_name="digits", inputs=[tensor], outputs=outputs)
    with in_front(mode="mask") as sidecar, grpc.insecure_channel(sidecar.address) as channel:
        np.testing.assert_allclose(sidecar.infer(mixed).as_numpy("logits"), wanted, atol=1e-4)
        typed = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    logits, flagged = (output.contents for output in typed.outputs)
    np.testing.assert_allclose(logits.fp32_contents, wanted.ravel(), atol=1e-4)
    assert list(flagged.bool_contents) == expected.flagged.tolist()
    assert not typed.raw_output_contents


def test_a_guarded_stream_is_answered_by_the_upstream(in_front, direct, clean):
    ends = queue.SimpleQueue()
    with in_front() as sidecar:
        sidecar.client.start_stream(lambda result, error: ends.put(result or error))
        sidecar.client.async_stream_infer("digits", tensors(clean[:2]))
        sidecar.client.stop_stream()
    answer = ends.get_nowait()
    assert answer.get_response().parameters["nccr_scored"].bool_param
    np.testing.assert_array_equal(
        answer.as_numpy("logits"), infer(direct, clean[:2]).as_numpy("logits")
    )
