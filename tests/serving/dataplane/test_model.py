"""What happens to a request whose verdict is late, lost or not wanted."""

import queue

import numpy as np
import pytest
import tritonclient.grpc as triton

from tests.support.sidecars import eventually, refusal, running, tensors


def assert_unscored(answer, expected):
    np.testing.assert_allclose(answer.as_numpy("logits"), expected.outputs["logits"], atol=1e-4)
    parameters = answer.get_response().parameters
    assert not parameters["nccr_scored"].bool_param
    assert parameters["nccr_reason"].string_param == "unscored"


def test_a_fault_is_answered_by_the_bare_model(golden, mixed, instead_of_scoring, logged):
    expected = golden.check(mixed)
    with running({"digits": golden}, expose="scores") as sidecar:
        instead_of_scoring(lambda *_: 1 / 0)
        answer = sidecar.infer(mixed, "logits", "nccr_reason", "nccr_p_value")
        sidecar.infer(mixed)
        instead_of_scoring(None)
        assert sidecar.unscored("fault") == 2 * len(mixed)
        assert sidecar.infer(mixed).get_response().parameters["nccr_scored"].bool_param
    assert_unscored(answer, expected)
    assert set(answer.as_numpy("nccr_reason")) == {b"unscored"}
    assert np.isnan(answer.as_numpy("nccr_p_value")).all()
    (line,) = logged()[1]
    assert "ZeroDivisionError" in line["message"]


@pytest.mark.parametrize("closed", [{"on_error": "closed"}, {"mode": "enforce"}, {"mode": "mask"}])
def test_a_fault_is_refused_when_closed(golden_path, clean, instead_of_scoring, closed):
    with running({"digits": golden_path}, **closed) as sidecar:
        instead_of_scoring(lambda *_: 1 / 0)
        assert refusal(sidecar.infer, clean[:3])[0] == "INTERNAL"
        assert sidecar.metric("nccr_inputs_total", verdict="unscored") == 3


def test_a_hung_scorer_stops_no_answers_and_its_late_verdict_is_logged(
    golden, adversarial, stall, logged
):
    x, options = adversarial[:2], {"mode": "enforce", "on_error": "open", "scoring_deadline": 0.05}
    expected = golden.check(x)
    with running({"digits": golden}, **options) as sidecar:
        held = stall()
        assert_unscored(sidecar.infer(x), expected)
        assert_unscored(sidecar.infer(x), expected)
        held.release.set()
        assert (sidecar.unscored("deadline"), sidecar.unscored("overload")) == (2, 2)
        eventually(lambda: sidecar.metric("nccr_distinct_inputs_total") == 2)
        assert sidecar.metric("nccr_inputs_total", verdict="flagged") == 0
    assert [line["action"] for line in logged()[0]] == ["answered"] * 2


def test_a_hung_scorer_refuses_when_closed(golden_path, clean, stall):
    with running({"digits": golden_path}, on_error="closed", scoring_deadline=0.05) as sidecar:
        held = stall()
        codes = [refusal(sidecar.infer, clean[:1])[0] for _ in range(2)]
        held.release.set()
    assert codes == ["DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"]


def test_a_cancelled_call_leaves_the_queue_unrun(golden_path, clean, stall):
    answers = queue.SimpleQueue()
    with running({"digits": golden_path}, scoring_deadline=120) as sidecar:
        held = stall()

        def send(x):
            return sidecar.client.async_infer("digits", tensors(x), lambda **end: answers.put(end))

        send(clean[:1])
        assert held.entered.wait(60)
        waiting = send(clean[:3])
        eventually(lambda: sidecar.metric("nccr_queued_requests") == 1)
        waiting.cancel()
        eventually(lambda: sidecar.metric("nccr_requests_total", code="CANCELLED") == 1)
        held.release.set()
        assert [answers.get(timeout=60)["error"] is None for _ in range(2)] == [False, True]
        assert sidecar.unscored("cancelled") == 3
    assert held.runs == 1


def test_a_closed_stream_cancels_what_it_left_open(golden_path, clean, stall):
    with running({"digits": golden_path}, scoring_deadline=120) as sidecar:
        held = stall()
        sidecar.client.start_stream(lambda result, error: None)
        sidecar.client.async_stream_infer("digits", tensors(clean[:1]))
        assert held.entered.wait(60)
        for _ in range(50):
            sidecar.client.async_stream_infer("digits", tensors(clean[:1]))
        eventually(lambda: sidecar.metric("nccr_queued_requests") == 31)
        sidecar.client.stop_stream(cancel_requests=True)
        eventually(lambda: sidecar.unscored("cancelled") == 32)
        held.release.set()
    assert held.runs == 1


def test_scoring_after_the_answer(golden, mixed, stall):
    expected = golden.check(mixed)
    with running({"digits": golden}, scoring="after") as sidecar:
        held = stall()
        assert_unscored(sidecar.infer(mixed), expected)
        held.release.set()
        eventually(lambda: sidecar.metric("nccr_inputs_total", verdict="flagged"))
        assert sidecar.metric("nccr_inputs_total", verdict="flagged") == expected.flagged.sum()
        assert sidecar.metric("nccr_inputs_total", verdict="unscored") == 0


def test_a_sample_counts_what_it_leaves_out(golden_path, clean):
    with running({"digits": golden_path}, sample=0.25) as sidecar:
        responses = [sidecar.infer(clean[:1]).get_response() for _ in range(200)]
        scored = sum(response.parameters["nccr_scored"].bool_param for response in responses)
        assert 10 < scored < 100  # Six deviations each way, since the draws take no seed.
        assert sidecar.metric("nccr_inputs_total", verdict="clean") == scored
        assert sidecar.unscored("sampled") == 200 - scored


def test_mask_blanks_only_the_flagged_rows(golden, mixed):
    expected = golden.check(mixed)
    with running({"digits": golden}, mode="mask") as sidecar:
        logits = sidecar.infer(mixed).as_numpy("logits")
        top = sidecar.infer(mixed, triton.InferRequestedOutput("logits", class_count=1))
    wanted = np.where(expected.flagged[:, None], np.nan, expected.outputs["logits"])
    np.testing.assert_allclose(logits, wanted, atol=1e-4)
    np.testing.assert_array_equal(top.as_numpy("logits")[:, 0] == b"", expected.flagged)
