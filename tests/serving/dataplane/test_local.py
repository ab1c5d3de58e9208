import asyncio

import numpy as np
import pytest

from nccr import InputError
from nccr.serving.dataplane.api import RequestedOutput
from tests.support.planes import count, request, run_plane, status, verdicts


def test_requests_that_run_together_get_their_own_answers(golden_path, golden, mixed):
    parts = np.array_split(mixed, 7)

    async def scene(plane):
        asked = (plane.infer(request(x, "logits", "nccr_reason")) for x in parts)
        for x, (outputs, parameters) in zip(parts, await asyncio.gather(*asked), strict=True):
            expected = golden.check(x)
            np.testing.assert_allclose(outputs["logits"], expected.outputs["logits"], atol=1e-4)
            assert outputs["nccr_reason"].tolist() == expected.reason.tolist()
            assert parameters["nccr_flagged"] == expected.flagged.any()

    plane, flagged = run_plane(scene, golden_path), golden.check(mixed).flagged.sum()
    assert verdicts(plane) == [len(mixed) - flagged, flagged, 0]
    assert plane.models["digits"].statistics.describe()["execution_count"] < len(parts)


@pytest.mark.parametrize(
    ("mode", "on_error", "error", "expected"),
    [
        ("enforce", None, RuntimeError, "INTERNAL"),
        ("enforce", None, MemoryError, "RESOURCE_EXHAUSTED"),
        ("mask", None, RuntimeError, "INTERNAL"),
        ("enforce", "open", RuntimeError, "OK"),
        ("enforce", "open", InputError, "INVALID_ARGUMENT"),
        ("shadow", None, InputError, "OK"),
        ("shadow", "closed", InputError, "INVALID_ARGUMENT"),
    ],
)
def test_which_failures_of_the_detector_are_answered(
    golden_path, clean, instead_of_scoring, mode, on_error, error, expected
):
    def fail(*_):
        raise error("broken")

    async def scene(plane):
        instead_of_scoring(fail)
        assert await status(plane.infer(request(clean[:3]))) == expected

    plane = run_plane(scene, golden_path, mode=mode, on_error=on_error)
    assert verdicts(plane) == [0, 0, 3]
    assert count(plane, "unscored", cause="malformed" if error is InputError else "fault") == 3


def test_rows_that_wait_to_be_scored_after_their_answer_are_not_lost_at_the_end(golden_path, clean):
    async def scene(plane):
        assert not (await plane.infer(request(clean))).parameters["nccr_scored"]

    assert verdicts(run_plane(scene, golden_path, scoring="after")) == [len(clean), 0, 0]


def test_a_class_count_of_another_type_is_refused_before_scoring(golden_path, clean):
    async def scene(plane):
        for wrong in ("3", True, 1.0, -1):
            asked = request(clean, RequestedOutput("logits", wrong))
            assert await status(plane.infer(asked)) == "INVALID_ARGUMENT"

    assert verdicts(run_plane(scene, golden_path)) == [0, 0, 0]
