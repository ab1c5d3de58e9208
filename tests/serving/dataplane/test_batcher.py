import asyncio
import threading

import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.result import join, split
from nccr.serving.dataplane import batcher
from nccr.serving.dataplane.statistics import ModelStatistics
from nccr.serving.errors import OverloadedError


def batcher_of(run, max_wait=60, max_bytes=2**20):
    return batcher.Batcher(
        run, split, join, max_wait=max_wait, max_bytes=max_bytes, statistics=ModelStatistics()
    )


def submit_all(check, batches, cancel=(), **limits):
    """Queue all at once. Returns each outcome, and the size of each run."""
    sizes = []

    def counted(batch):
        sizes.append(len(batch))
        return check(batch.x)

    async def main():
        queue = batcher_of(counted, **limits)

        async def ask(index):
            outcome = queue.submit(Batch(batches[index]))
            if index in cancel:
                queue.withdraw(outcome)
            return await outcome

        outcomes = await asyncio.gather(*map(ask, range(len(batches))), return_exceptions=True)
        await queue.close()
        return outcomes

    return asyncio.run(main()), sizes


def test_waiting_requests_merge_and_each_gets_its_own_rows(golden, mixed):
    batches = [mixed[:1], mixed[1:4], mixed[4:60], mixed[:70], mixed[70:72]]
    results, sizes = submit_all(golden.check, batches)
    assert sizes == [60, 64, 8]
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


def test_a_short_request_overtakes_a_long_one(golden, clean):
    long = np.resize(clean, (200, *clean.shape[1:]))
    (whole, _), sizes = submit_all(golden.check, [long, clean[:1]])
    assert sizes == [64, 1, 64, 64, 8]
    np.testing.assert_array_equal(whole.p_value, golden.check(long).p_value)


def test_a_slice_that_fails_ends_its_request(golden, clean):
    def fragile(x):
        return golden.check(x) if len(x) == 1 else 1 / 0

    long = np.resize(clean, (200, *clean.shape[1:]))
    (bad, good), sizes = submit_all(fragile, [long, clean[:1]])
    assert (type(bad), len(good), sizes) == (ZeroDivisionError, 1, [64, 1])


def test_a_long_request_shuts_out_only_long_ones_and_stops_when_it_is_withdrawn(golden, clean):
    long, sizes = Batch(np.resize(clean, (1000, *clean.shape[1:]))), []

    async def main():
        queue = batcher_of(lambda b: sizes.append(len(b)) or golden.check(b.x), max_wait=40)
        queue._seconds_for = lambda size: size / clean[0].nbytes  # A second for each row.
        first = queue.submit(long)
        with pytest.raises(OverloadedError):
            queue.submit(long)
        await queue.submit(long[:1])
        queue.withdraw(first)
        await queue.close()
        assert first.cancelled()
        assert (len(queue), queue._queued_bytes, queue._round_bytes) == (0, 0, 0)

    asyncio.run(main())
    assert sizes == [10, 1, 10]


def test_rows_of_another_length_run_apart(golden, clean):
    batches = [clean[:1], clean[:2], clean[:1, :, :4], clean[:3, :, :4], clean[:1]]
    _, sizes = submit_all(lambda x: golden.check(clean[: len(x)]), batches)
    assert sizes == [3, 4, 1]


def test_a_cancelled_request_is_not_run(golden, clean):
    outcomes, sizes = submit_all(golden.check, [clean[:1], clean[:5], clean[:2]], cancel=[1])
    assert sizes == [3]
    assert len(outcomes[2]) == 2


@pytest.mark.parametrize(("requests", "size"), [(2, 2**20), (100, 600)])
def test_the_queue_is_bounded(golden, clean, monkeypatch, requests, size):
    monkeypatch.setattr(batcher, "MAX_QUEUED_REQUESTS", requests)
    outcomes, _ = submit_all(golden.check, [clean[:1]] * 3, max_bytes=size)
    assert [isinstance(outcome, OverloadedError) for outcome in outcomes] == [False, False, True]


def test_a_hung_run_closes_the_queue_until_it_ends(clean):
    release, row = threading.Event(), Batch(clean[:1])

    async def main():
        queue = batcher_of(lambda batch: release.wait(60), max_wait=0.01)
        first = queue.submit(row)
        await asyncio.sleep(0)
        await asyncio.sleep(0.03)
        with pytest.raises(OverloadedError):
            queue.submit(row)
        release.set()
        assert await first
        # It now knows that a row takes longer than a request may wait, so only one is taken.
        second = queue.submit(row)
        with pytest.raises(OverloadedError):
            queue.submit(row)
        assert await second
        await queue.close()

    asyncio.run(main())
