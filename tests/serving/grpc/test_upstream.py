"""An upstream that is dead, slow or odd. test_mlserver.py has a real one."""

import queue
import threading
from urllib.error import HTTPError

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from grpc_health.v1 import health_pb2, health_pb2_grpc

from nccr import InputError
from nccr.serving.dataplane import admission
from tests.support.sidecars import eventually, fetch, refusal, running, tensors
from tests.support.upstreams import reply, scripted, zeros


class Hang:
    """Never answers. Notes each call's deadline, and that it has ended."""

    def __init__(self):
        self.deadlines, self.ended = queue.SimpleQueue(), threading.Semaphore(0)

    def __call__(self, request, context):
        over = threading.Event()
        if not context.add_callback(over.set):
            over.set()
        self.deadlines.put(context.time_remaining())
        if over.wait(60):
            self.ended.release()
        return zeros(request, context)


def test_a_dead_upstream_is_unavailable_and_unready_until_it_is_back(golden_path, clean):
    with scripted(zeros) as address:
        pass
    with running({"digits": golden_path}, upstream=address) as sidecar:
        assert refusal(sidecar.infer, clean[:2])[0] == "UNAVAILABLE"
        assert sidecar.metric("nccr_inputs_total", verdict="clean") == 2
        assert sidecar.client.is_server_live()
        assert not sidecar.client.is_server_ready()
        eventually(lambda: sidecar.metric("nccr_upstream_up") == 0)
        with pytest.raises(HTTPError, match="503"):
            fetch(sidecar.metrics_url.replace("metrics", "healthz"))
        with scripted(zeros, port=address.rpartition(":")[2]):
            eventually(sidecar.client.is_server_ready)
            assert sidecar.infer(clean[:2]).as_numpy("logits").shape == (2, 10)


def test_a_slow_upstream_gets_the_clients_deadline_or_the_default(golden_path, clean):
    hang = Hang()
    with (
        scripted(hang) as address,
        running({"digits": golden_path}, upstream=address, upstream_timeout=0.3) as sidecar,
    ):
        eventually(sidecar.client.is_server_ready)
        assert refusal(sidecar.infer, clean[:1])[0] == "DEADLINE_EXCEEDED"
        assert hang.deadlines.get(timeout=60) < 0.4
        assert hang.ended.acquire(timeout=60)
        call = sidecar.client.async_infer(
            "digits", tensors(clean[:1]), lambda **_: None, client_timeout=600
        )
        assert 500 < hang.deadlines.get(timeout=60) < 610
        call.cancel()
        assert hang.ended.acquire(timeout=50)


def test_requests_that_wait_for_the_upstream_are_bounded(golden_path, clean, monkeypatch):
    monkeypatch.setattr(admission, "MAX_OPEN_REQUESTS", 1)
    hang = Hang()
    with scripted(hang) as address, running({"digits": golden_path}, upstream=address) as sidecar:
        call = sidecar.client.async_infer("digits", tensors(clean[:1]), lambda **_: None)
        hang.deadlines.get(timeout=60)
        assert refusal(sidecar.infer, clean[:3])[0] == "RESOURCE_EXHAUSTED"
        assert sidecar.unscored("overload") == 3
        assert sidecar.client.is_server_live()
        call.cancel()


def test_errors_and_metadata_pass_through(golden_path, clean):
    def complain(request, context):
        heard = dict(context.invocation_metadata())
        context.set_trailing_metadata([("heard", heard["authorization"])])
        context.abort(grpc.StatusCode.PERMISSION_DENIED, f"no, {heard['traceparent']}")

    headers = {"traceparent": "seven", "authorization": "Basic abc"}
    with (
        scripted(complain) as address,
        running({"digits": golden_path}, upstream=address) as sidecar,
        grpc.insecure_channel(sidecar.address) as channel,
    ):
        assert refusal(sidecar.infer, clean, headers=headers) == ("PERMISSION_DENIED", "no, seven")
        assert sidecar.metric("nccr_requests_total", code="PERMISSION_DENIED") == 1
        with pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(
                b"", metadata=tuple(headers.items())
            )
    assert dict(caught.value.trailing_metadata())["heard"] == "Basic abc"


def test_a_hung_scorer_does_not_cost_a_client_its_deadline(golden_path, clean, stall):
    with (
        scripted(zeros) as address,
        running({"digits": golden_path}, upstream=address, scoring_deadline=600) as sidecar,
    ):
        held = stall()
        answer = sidecar.infer(clean[:2], client_timeout=3).get_response()
        held.release.set()
        assert not answer.parameters["nccr_scored"].bool_param
        assert sidecar.unscored("deadline") == 2


@pytest.mark.parametrize("mode", ["enforce", "mask"])
def test_a_renamed_tensor_or_another_version_is_no_way_round(golden_path, adversarial, mode):
    options = {"mode": mode, "on_error": "open", "scoring_deadline": 60}
    with (
        scripted(lambda *_: reply(bytes(20), [1, 10], datatype="BF16")) as address,
        running({"digits": golden_path}, upstream=address, **options) as sidecar,
    ):
        assert refusal(sidecar.infer, adversarial[:1], name="other")[0] == "INVALID_ARGUMENT"
        # An output that cannot be masked is refused.
        assert (
            refusal(sidecar.infer, adversarial[:1], model_version="7")[0] == "FAILED_PRECONDITION"
        )


def test_in_shadow_mode_a_request_that_cannot_be_read_goes_on_and_is_counted(golden_path, clean):
    with scripted(zeros) as address, running({"digits": golden_path}, upstream=address) as sidecar:
        answer = sidecar.infer(clean[:3].astype(float), "logits", "nccr_reason")
        assert answer.as_numpy("nccr_reason").tolist() == [b"unscored"] * 3
        assert sidecar.unscored("malformed") == 3


def test_a_sequence_reaches_the_upstream_in_order(golden_path, clean):
    seen = []

    def note(request, context):
        threading.Event().wait(0.1 if request.id == "0" else 0)
        seen.append(request.id)
        return zeros(request, context)

    with scripted(note) as address, running({"digits": golden_path}, upstream=address) as sidecar:
        sidecar.client.start_stream(lambda result, error: None)
        for number in "012":
            sidecar.client.async_stream_infer(
                "digits", tensors(clean[:1]), request_id=number, sequence_id=5
            )
        sidecar.client.stop_stream()
    assert seen == list("012")


@pytest.mark.parametrize("code", [None, grpc.StatusCode.NOT_FOUND, grpc.StatusCode.UNAVAILABLE])
def test_it_is_ready_only_while_the_upstream_has_the_model(golden_path, monkeypatch, code):
    monkeypatch.setattr("nccr.serving.readiness._POLL_SECONDS", 0.01)
    models = set()

    def has(request, context):
        if code and request.name not in models:
            context.abort(code, "no such model")
        return request.name in models

    def readiness():
        question = health_pb2.HealthCheckRequest(service="inference.GRPCInferenceService")
        answer = health_pb2_grpc.HealthStub(channel).Check(question)
        try:
            page = fetch(sidecar.metrics_url.replace("metrics", "healthz"))
        except HTTPError:
            page = None
        return {sidecar.client.is_server_ready(), answer.status == answer.SERVING, bool(page)}

    with (
        scripted(zeros, has=has) as address,
        running({"digits": golden_path}, upstream=address) as sidecar,
        grpc.insecure_channel(sidecar.address) as channel,
    ):
        for present in (False, True, False):
            (models.add if present else models.discard)("digits")
            eventually(lambda up=present: sidecar.metric("nccr_upstream_up") == up)
            assert readiness() == {present}


@pytest.mark.parametrize("mode", ["enforce", "mask"])
def test_a_name_without_a_bundle_never_reaches_the_upstream(golden_path, clean, mode):
    seen, ends = [], queue.SimpleQueue()

    def note(request, context):
        seen.append(request.model_name)
        return zeros(request, context)

    options = {"mode": mode, "on_error": "open", "pass_through": ["listed"]}
    with scripted(note) as at, running({"digits": golden_path}, upstream=at, **options) as sidecar:
        for name in ("alias", "Digits", "digits ", "LISTED", ""):
            code, message = refusal(sidecar.infer, clean, model=name)
            assert (code, "--pass-through" in message) == ("PERMISSION_DENIED", True)
        sidecar.client.start_stream(lambda result, error: ends.put(error))
        for name in ("alias", "listed"):
            sidecar.client.async_stream_infer(name, tensors(clean))
        sidecar.client.stop_stream()
        assert [sidecar.unguarded(o) for o in ("refused", "passed_through")] == [6, 1]
    assert "no bundle guards 'alias'" in ends.get_nowait().message()
    assert ends.get_nowait() is None
    assert seen == ["listed"]


def test_in_shadow_mode_other_names_are_answered_and_counted(golden_path, clean):
    with scripted(zeros) as address, running({"digits": golden_path}, upstream=address) as sidecar:
        for name in ("alias", "Digits"):
            answer = sidecar.infer(clean, model=name).get_response()
            assert not answer.parameters["nccr_scored"].bool_param
        assert sidecar.unguarded("answered") == 2
        assert "alias" not in fetch(sidecar.metrics_url)


def test_a_name_is_not_both_guarded_and_passed_through(golden_path):
    both = running({"digits": golden_path}, upstream="127.0.0.1:1", pass_through=["digits"])
    with pytest.raises(InputError, match="'digits' has a bundle"), both:
        pass


@pytest.fixture
def versions(golden):
    """An upstream whose version 1 is the bundle's model in half precision, and 2 is another."""

    def answer(request, context):
        x = np.frombuffer(request.raw_input_contents[0], "f").reshape(request.inputs[0].shape)
        logits = golden.check(x).outputs["logits"].astype(np.float16).astype("f")
        if request.model_version == "2":
            logits[0] = np.roll(logits[0], 1)
        return reply(logits.tobytes(), logits.shape)

    with scripted(answer) as address:
        yield {"upstream": address, "scoring_deadline": 60}


@pytest.mark.parametrize("closed", [{"mode": "enforce"}, {"mode": "mask"}, {"on_error": "closed"}])
def test_a_version_that_answers_otherwise_is_refused(golden_path, clean, versions, closed):
    with running({"digits": golden_path}, **versions, **closed) as sidecar:
        answer = sidecar.infer(clean, model_version="1").get_response()
        assert answer.parameters["nccr_scored"].bool_param
        for outputs in ((), ("nccr_flagged",)):
            code, message = refusal(sidecar.infer, clean, *outputs, model_version="2")
            assert (code, message[:16]) == ("FAILED_PRECONDITION", "nccr: no verdict")
        assert sidecar.unscored("disagreement") == 2 * len(clean)
        assert sidecar.metric("nccr_inputs_total", verdict="clean") == len(clean)


@pytest.mark.parametrize("mode", ["shadow", "mask"])
def test_when_open_it_is_unscored_and_flagged_rows_are_still_masked_and_logged(
    golden_path, clean, adversarial, versions, logged, mode
):
    x = np.concatenate([clean[:1], adversarial[:1]])
    with running({"digits": golden_path}, **versions, mode=mode, on_error="open") as sidecar:
        answer = sidecar.infer(x, "logits", "nccr_reason", model_version="2")
    assert not answer.get_response().parameters["nccr_scored"].bool_param
    assert answer.as_numpy("nccr_reason").tolist() == [b"unscored"] * 2
    assert np.isnan(answer.as_numpy("logits")[:, 0]).tolist() == [False, mode == "mask"]
    assert [line["row"] for line in logged()[0]] == [1]


def test_an_answer_that_cannot_be_compared_is_no_way_round(golden_path, clean):
    elsewhere = triton.InferRequestedOutput("logits")
    elsewhere.set_shared_memory("region", 40)
    with (
        scripted(lambda *_: reply(bytes(20), [1, 10], datatype="BF16")) as address,
        running({"digits": golden_path}, upstream=address, mode="enforce") as sidecar,
    ):
        assert refusal(sidecar.infer, clean[:1])[0] == "FAILED_PRECONDITION"
        assert sidecar.metric("nccr_upstream_rows_total", agreement="unknown") == 1
        assert refusal(sidecar.infer, clean[:1], elsewhere)[0] == "UNIMPLEMENTED"
