from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import nccr
from nccr.detector.detector import bundle_of
from tests.support import graphs
from tests.support.sidecars import fetch, refusal, running


@pytest.fixture(scope="module")
def served(golden):
    with running({"digits": golden}) as sidecar:
        yield sidecar


def test_health(served):
    client = served.client
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("digits")
    assert client.is_model_ready("digits", "1")
    assert not client.is_model_ready("digits", "2")
    assert not client.is_model_ready("other")
    with grpc.insecure_channel(served.address) as channel:
        for service in ("", "inference.GRPCInferenceService"):
            request = health_pb2.HealthCheckRequest(service=service)
            answer = health_pb2_grpc.HealthStub(channel).Check(request)
            assert answer.status == answer.SERVING
    for page in ("healthz", "livez"):
        assert fetch(served.metrics_url.replace("metrics", page)) == "ok\n"


def test_metadata_and_config(served):
    assert served.client.get_server_metadata().version == nccr.__version__
    metadata = served.client.get_model_metadata("digits")
    assert [(t.name, t.datatype, list(t.shape)) for t in (*metadata.inputs, *metadata.outputs)] == [
        ("image", "FP32", [-1, 1, 8, 8]),
        ("logits", "FP32", [-1, 10]),
    ]
    config = served.client.get_model_config("digits", as_json=True)["config"]
    assert config["input"] == [
        {
            "name": "image",
            "data_type": "TYPE_FP32",
            "format": "FORMAT_NCHW",
            "dims": ["1", "8", "8"],
        }
    ]
    assert (config["max_batch_size"], config["dynamic_batching"]) == (4096, {})
    assert refusal(served.client.get_model_config, "other")[0] == "NOT_FOUND"


def test_an_unchanged_client_gets_the_bare_answer_and_a_verdict(served, golden, clean, adversarial):
    model = onnx.ModelProto.FromString(bundle_of(golden).probe.model)
    for x, reason in ((clean, ""), (np.concatenate([clean, adversarial[:1]]), "adversarial")):
        answer = served.infer(x, request_id="seven")
        response = answer.get_response()
        np.testing.assert_allclose(
            answer.as_numpy("logits"), graphs.run_bare(model, x)[0], atol=1e-4
        )
        assert ([output.name for output in response.outputs], response.id) == (["logits"], "seven")
        assert response.parameters["nccr_flagged"].bool_param == bool(reason)
        assert response.parameters["nccr_reason"].string_param == reason


def test_concurrent_clients_get_their_own_verdicts_among_bad_requests(served, golden_rows):
    def ask(row):
        x = golden_rows["x"][row : row + 1 + row % 3]
        assert refusal(served.infer, x * np.float32("nan"))[0] == "INVALID_ARGUMENT"
        answer = served.infer(x, "nccr_reason", "nccr_flagged")
        return answer.as_numpy("nccr_flagged")[0], answer.as_numpy("nccr_reason")[0].decode()

    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(ask, range(len(golden_rows["x"]))))
    assert verdicts == list(zip(golden_rows["flagged"], golden_rows["reason"], strict=True))


@pytest.mark.parametrize(
    ("send", "code", "message"),
    [
        (lambda s, x: s.infer(x[:, 0]), "INVALID_ARGUMENT", "add a channel axis"),
        (lambda s, x: s.infer(x[:0]), "INVALID_ARGUMENT", "empty batch"),
        (lambda s, x: s.infer(x + np.inf), "INVALID_ARGUMENT", "NaN or infinity"),
        (lambda s, x: s.infer(x.astype(float)), "INVALID_ARGUMENT", "datatype FP32"),
        (lambda s, x: s.infer(x, name="x" * 10**5), "INVALID_ARGUMENT", "named 'image'"),
        (lambda s, x: s.infer(x, "scores"), "INVALID_ARGUMENT", "outputs are logits"),
        (lambda s, x: s.infer(x, "nccr_p_value"), "INVALID_ARGUMENT", "--expose"),
        (lambda s, x: s.infer(x, model="other"), "NOT_FOUND", "'digits', not 'other'"),
        (lambda s, x: s.infer(x, model_version="2"), "NOT_FOUND", "version '2'"),
        (lambda s, x: s.infer(np.zeros((20000, 1, 8, 8), "f")), "INVALID_ARGUMENT", "1 to 4096"),
    ],
)
def test_bad_requests(served, clean, send, code, message):
    status, text = refusal(send, served, clean[:2])
    assert status == code
    assert message in text


def test_enforce_refuses_only_flagged_requests(golden, clean, adversarial):
    with running({"digits": golden}, mode="enforce") as sidecar:
        assert sidecar.infer(clean).as_numpy("logits").shape == (len(clean), 10)
        assert refusal(sidecar.infer, np.concatenate([clean[:2], adversarial[:1]])) == (
            "FAILED_PRECONDITION",
            "nccr: input flagged: 1 of 3 rows, first row 2 (adversarial)",
        )
        assert sidecar.metric("nccr_inputs_total", verdict="flagged") == 1


def test_expose_none_shows_nothing(golden, clean, adversarial):
    with running({"digits": golden}, mode="enforce", expose="none") as sidecar:
        assert not sidecar.infer(clean).get_response().parameters
        assert refusal(sidecar.infer, clean, "nccr_flagged")[0] == "INVALID_ARGUMENT"
        assert refusal(sidecar.infer, adversarial)[1] == "nccr: input flagged"


def test_expose_scores_adds_the_p_value(golden, mixed):
    with running({"digits": golden}, expose="scores") as sidecar:
        p_value = sidecar.infer(mixed, "nccr_p_value").as_numpy("nccr_p_value")
    np.testing.assert_array_equal(p_value, golden.check(mixed).p_value.astype(np.float32))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_several_models_with_outputs_of_other_types(tmp_path):
    models = {"labels": graphs.label_first(), 'half "16"\n': graphs.cnn(dtype="float16")}
    detectors = {
        name: nccr.fit(graphs.saved(model, tmp_path), graphs.rows_for(model, 100), 0.1)
        for name, model in models.items()
    }
    with running(detectors) as sidecar:
        for name, model in models.items():
            x = graphs.rows_for(model, 3)
            answer = sidecar.infer(x, model=name, name="x")
            for output, expected in zip(model.graph.output, graphs.run_bare(model, x), strict=True):
                np.testing.assert_allclose(
                    answer.as_numpy(output.name), expected, atol=1e-3, strict=True
                )
            assert sidecar.metric("nccr_requests_total", model=name, code="OK") == 1
