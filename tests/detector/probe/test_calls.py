import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.probe import calls
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from tests.support.graphs import cnn, plan_for, rows_for, run_bare

MODEL = cnn()


@pytest.fixture
def sizes(monkeypatch):
    """The number of rows in each call of the runtime."""
    seen, run = [], Session.run

    def counted(self, feed, outputs):
        seen.extend(len(value) for value in feed.values())
        return run(self, feed, outputs)

    monkeypatch.setattr(Session, "run", counted)
    return seen


def runner(*, buffers):
    plan, runtime = plan_for(MODEL), RuntimeOptions("cpu", 1, bind_on_cpu=buffers)
    return calls.GraphRunner(plan.model, None, plan.model_spec, runtime, batched=True)


@pytest.mark.parametrize("most", [1, 2, 5, 27, 64])
def test_every_call_has_a_size_that_was_warmed(most, sizes, monkeypatch):
    bound, x = runner(buffers=True), rows_for(MODEL, 80)
    monkeypatch.setattr(calls, "_CPU_VALUES", most * x[0].size)
    sizes.clear()
    bound.warm(Batch(x[:1]), ["logits"])
    warmed = sizes.copy()
    for count in range(1, len(x)):
        (logits,) = bound.run(Batch(x[:count]), ["logits"])

    assert sorted(warmed) == sorted(set(sizes))
    assert warmed[0] == most
    np.testing.assert_allclose(logits, run_bare(MODEL, x[:-1])[0], atol=1e-5)


def test_without_buffers_nothing_is_padded(sizes):
    plain, rows = runner(buffers=False), Batch(rows_for(MODEL, 5))
    sizes.clear()
    plain.warm(rows[:1], ["logits"])
    plain.run(rows, ["logits"])
    assert sizes == [1, 5]
