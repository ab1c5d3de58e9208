"""An upstream that is dead, slow or odd. test_mlserver.py has a real one."""

import queue
import threading
from urllib.error import HTTPError

import grpc
import pytest

from nccr.serving import admission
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
