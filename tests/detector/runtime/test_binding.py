"""The GPU's buffers and buckets, on the CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.detector import load_detector, probe_of
from nccr.detector.probe.run import BareModel, Probe
from nccr.detector.runtime.options import RuntimeOptions
from tests.detector.probe.test_build import MODELS
from tests.support.graphs import CPU, answer_and_statistics, plan_for, rows_for
from tests.support.sidecars import running

BOUND = RuntimeOptions("cpu", threads=1, bind_on_cpu=True)


def buffer_sets(loaded):
    runner = getattr(loaded, "runner", None) or loaded._runner
    return len(runner.session._loaded.bindings or ())


@pytest.mark.parametrize("model", [model for model, _ in MODELS.values()], ids=MODELS)
def test_buffers_change_no_answer_and_no_reading(model):
    plan = plan_for(model)
    bound, plain = Probe(plan, BOUND), Probe(plan, CPU)
    batches = [Batch(rows_for(model, count, seed)) for seed, count in enumerate([3, 4, 1, 70, 3])]
    # All are run before any is compared, so an answer that a later run overwrites would show.
    results = [answer_and_statistics(bound, batch) for batch in batches]
    for (outputs, statistics), (answers, wanted) in zip(
        results, (answer_and_statistics(plain, batch) for batch in batches), strict=True
    ):
        for name in answers:
            np.testing.assert_allclose(outputs[name], answers[name], atol=1e-5, strict=True)
        for field in fields(wanted):
            pair = (getattr(each, field.name) for each in (statistics, wanted))
            np.testing.assert_allclose(*pair, atol=1e-5, strict=True)
    assert buffer_sets(bound)
    assert not buffer_sets(plain)


def test_every_size_finds_its_buffers_made_at_load(golden_path, golden_rows):
    detector = load_detector(golden_path, BOUND)
    made = buffer_sets(probe_of(detector))
    assert 1 < made <= 8  # One for each size, and one for the self-test.
    x = np.resize(golden_rows["x"], (70, *golden_rows["x"].shape[1:]))
    for count in range(1, len(x) + 1):
        wanted = np.resize(golden_rows["flagged"], count)
        np.testing.assert_array_equal(detector.check(x[:count]).flagged, wanted)
    assert buffer_sets(probe_of(detector)) == made


def test_threads_never_see_each_others_rows(golden_path, golden, mixed):
    detector = load_detector(golden_path, BOUND)
    rows = [mixed[number % len(mixed)][None] for number in range(400)]
    with ThreadPoolExecutor(8) as pool:
        got = [result.outputs["logits"] for result in pool.map(detector.check, rows)]
    wanted = golden.check(np.concatenate(rows)).outputs["logits"]
    np.testing.assert_allclose(np.concatenate(got), wanted, atol=1e-4)


def test_the_calling_thread_selects_the_gpu(golden_path, mixed, monkeypatch):
    detector, threads = load_detector(golden_path, BOUND), set()
    monkeypatch.setattr(
        "nccr.detector.runtime.session.make_current", lambda _: threads.add(threading.get_ident())
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(detector.check, mixed[:1]).result()
        assert threads == {pool.submit(threading.get_ident).result()}


def test_the_bare_model_has_buckets_too():
    model, _ = MODELS["free batch"]
    plan, rows = plan_for(model), Batch(rows_for(model, 70))
    bound, plain = (BareModel(plan.model, None, plan.model_spec, place) for place in (BOUND, CPU))
    bound.try_batches(rows[:5])
    bound.warm(rows[:1])
    assert buffer_sets(bound) == 7
    np.testing.assert_allclose(bound.run(rows)["logits"], plain.run(rows)["logits"], atol=1e-5)
    assert buffer_sets(bound) == 7


def test_the_sidecar_serves_from_buffers(golden_path, golden_rows):
    with running({"digits": golden_path}, runtime=BOUND) as served:
        flagged = served.infer(golden_rows["x"], "nccr_flagged").as_numpy("nccr_flagged")
    np.testing.assert_array_equal(flagged, golden_rows["flagged"])
