import os
import queue
import sys

import pytest

from nccr.serving.dataplane.model_thread import ModelThread


@pytest.mark.skipif(sys.platform != "linux" or os.nice(0) == 19, reason="needs Linux's priorities")
def test_runs_give_way_during_a_flood_and_only_then():
    thread, seen, lowered = ModelThread(), queue.SimpleQueue(), []
    for refusals in (0, 10**5, 0):
        for _ in range(refusals):
            thread.count_refusal()
        thread.submit(lambda: seen.put(os.nice(0)))
        lowered.append(seen.get(timeout=60) > os.nice(0))
    thread.shutdown()
    assert lowered == [False, True, False]
