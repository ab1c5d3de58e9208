import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.probe.calls import Calls


def rows(count):
    return Batch(np.arange(count * 10).reshape(count, 10), {"mask": np.arange(count)})


@pytest.mark.parametrize("most", [1, 2, 5, 27, 64])
def test_every_call_has_a_size_that_was_warmed(most):
    calls = Calls(10 * most, bucketed=True)
    warmed = [len(batch) for batch in calls.warm_ups(rows(1))]
    used = {len(calls.padded(part)) for n in range(1, 150) for part in calls.parts(rows(n))}
    assert sorted(warmed) == sorted(used)
    assert warmed[0] == most


def test_padding_repeats_the_last_row_of_every_input():
    padded = Calls(1000, bucketed=True).padded(rows(5))
    assert padded.others["mask"].tolist() == [0, 1, 2, 3, 4, 4, 4, 4]
    assert padded.x[:, 0].tolist() == [0, 10, 20, 30, 40, 40, 40, 40]


def test_without_buckets_nothing_is_padded():
    assert len(Calls(1000).padded(rows(5))) == 5
    assert [len(batch) for batch in Calls(1000).warm_ups(rows(1))] == [1]
