import asyncio

import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.serving import batcher
from nccr.serving.errors import OverloadedError


def submit_all(check, batches, cancel=()):
    """Queue all at once. Returns each outcome, and the size of each run."""
    sizes = []

    def counted(batch):
        sizes.append(len(batch))
        return check(batch.x)

    async def main():
        queue = batcher.Batcher(counted)
        tasks = [asyncio.create_task(queue.submit(Batch(x))) for x in batches]
        await asyncio.sleep(0)
        for index in cancel:
            tasks[index].cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        await queue.close()
        return outcomes

    return asyncio.run(main()), sizes


def test_waiting_requests_merge_and_each_gets_its_own_rows(golden, mixed):
    batches = [mixed[:1], mixed[1:4], mixed[4:60], mixed[:70], mixed[70:72]]
    results, sizes = submit_all(golden.check, batches)
    assert sizes == [60, 70, 2]
    for x, result in zip(batches, results, strict=True):
        np.testing.assert_array_equal(result.p_value, golden.check(x).p_value)
        np.testing.assert_allclose(
            result.outputs["logits"], golden.check(x).outputs["logits"], atol=1e-4
        )


def test_a_request_that_breaks_the_run_fails_alone(golden, clean):
    def fragile(x):
        if x.max() > 100:
            raise RuntimeError("broken")
        return golden.check(x)

    (first, bad, last), _ = submit_all(fragile, [clean[:1], clean[:1] * 255, clean[1:3]])
    assert isinstance(bad, RuntimeError)
    assert [*first.p_value, *last.p_value] == golden.check(clean[:3]).p_value.tolist()


def test_rows_of_another_length_run_apart(golden, clean):
    batches = [clean[:1], clean[:2], clean[:1, :, :4], clean[:3, :, :4], clean[:1]]
    _, sizes = submit_all(lambda x: golden.check(clean[: len(x)]), batches)
    assert sizes == [3, 4, 1]


def test_a_cancelled_request_is_not_run(golden, clean):
    outcomes, sizes = submit_all(golden.check, [clean[:1], clean[:5], clean[:2]], cancel=[1])
    assert sizes == [3]
    assert len(outcomes[2]) == 2


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_QUEUED_REQUESTS", 2), ("MAX_QUEUED_BYTES", 600)]
)
def test_the_queue_is_bounded(golden, clean, monkeypatch, limit, value):
    monkeypatch.setattr(batcher, limit, value)
    outcomes, _ = submit_all(golden.check, [clean[:1]] * 3)
    assert [isinstance(outcome, OverloadedError) for outcome in outcomes] == [False, False, True]
