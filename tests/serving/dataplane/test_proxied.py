import numpy as np
import pytest

from nccr.serving.errors import Status, UpstreamError
from tests.support.planes import (
    UPSTREAM,
    FakeUpstreamCall,
    count,
    request,
    run_plane,
    status,
    verdicts,
)


@pytest.fixture
def pair(golden, clean, adversarial):
    """A clean row and an adversarial one, and their logits."""
    x = np.concatenate([clean[:1], adversarial[:1]])
    return x, golden.check(x).outputs["logits"]


def test_the_answer_is_masked_and_only_the_verdict_is_added(golden_path, pair):
    x, logits = pair

    async def scene(plane):
        call = FakeUpstreamCall(logits)
        response = await plane.infer(request(x, "logits", "nccr_flagged", upstream=call))
        assert {k: v.tolist() for k, v in response.outputs.items()} == {"nccr_flagged": [0, 1]}
        assert call.without == ["nccr_flagged"]
        np.testing.assert_array_equal(call.logits, [logits[0], [np.nan] * 10])

    assert verdicts(run_plane(scene, golden_path, upstream=UPSTREAM, mode="mask")) == [1, 1, 0]


def test_enforce_refuses_without_waiting_for_the_upstream(golden_path, pair):
    async def scene(plane):
        call = FakeUpstreamCall(pair[1], held=True)
        assert await status(plane.infer(request(pair[0], upstream=call))) == "FAILED_PRECONDITION"
        assert call.cancelled

    assert verdicts(run_plane(scene, golden_path, upstream=UPSTREAM, mode="enforce")) == [1, 1, 0]


@pytest.mark.parametrize("scoring", ["before", "after"])
@pytest.mark.parametrize(
    ("answer", "code", "counted"),
    [
        (lambda logits: logits, "OK", [1, 1, 0]),
        (lambda logits: -logits, "OK", [0, 0, 2]),
        (lambda logits: None, "OK", [0, 0, 2]),
        (lambda logits: UpstreamError(Status.ABORTED, "no"), "ABORTED", [1, 1, 0]),
    ],
    ids=["the same", "another model's", "unreadable", "an error"],
)
def test_each_row_is_counted_once_whatever_the_upstream_answers(
    golden_path, pair, scoring, answer, code, counted
):
    async def scene(plane):
        call = FakeUpstreamCall(answer(pair[1]))
        assert await status(plane.infer(request(pair[0], upstream=call))) == code

    plane = run_plane(scene, golden_path, upstream=UPSTREAM, scoring=scoring)
    assert verdicts(plane) == counted
    assert count(plane, "distinct_flagged", reason="adversarial") == 1


@pytest.mark.parametrize("mode", ["shadow", "enforce", "mask"])
def test_rows_that_cannot_be_read_reach_the_upstream_only_in_shadow_mode(golden_path, clean, mode):
    async def scene(plane):
        call = FakeUpstreamCall(None)
        code = await status(plane.infer(request(clean[:, 0], upstream=call)))
        expected = ("OK", True) if mode == "shadow" else ("INVALID_ARGUMENT", False)
        assert (code, call.sent.is_set()) == expected

    run_plane(scene, golden_path, upstream=UPSTREAM, mode=mode, on_error="open")
