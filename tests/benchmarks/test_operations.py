"""The scenes of docs/results/operations.md, made small. They assert outcomes, and never a speed."""

import asyncio
import shutil
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.operations.failures import full_disk, small_disk
from benchmarks.operations.lifecycle import drain, reloads
from benchmarks.operations.overload import overload
from benchmarks.operations.sidecar import sidecar
from benchmarks.operations.soak import soak

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def heavy(clean):
    return np.resize(clean, (1024, 1, 8, 8))


@pytest.fixture(params=[1, 2], ids=["one process", "two workers"])
def both(request):
    return "--http-port=0", f"--workers={request.param}", "--scoring-deadline=600"


@pytest.mark.parametrize("port", ["address", "url"])
def test_overload_is_refused_counted_and_recovered_from(golden_path, heavy, port):
    options = ("--on-error=closed", "--scoring-deadline=0.5", "--http-port=0")
    with sidecar(f"model={golden_path}", *options) as served:
        run = asyncio.run(overload(served, getattr(served, port), heavy, seconds=3))
        refused = served.total("nccr_requests_total", code="RESOURCE_EXHAUSTED")
        assert served.total("nccr_unscored_total", cause="overload") == refused * len(heavy)
    assert run.codes["OK"] > 0
    assert (list(run.probes), run.uncounted) == (["sent"], 0)
    assert 0 < run.codes["RESOURCE_EXHAUSTED"] <= refused
    assert run.codes.keys() <= {"OK", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED"}


def test_no_client_gets_anothers_rows_and_nothing_stays_queued(golden_path, golden, clean, both):
    with sidecar(f"model={golden_path}", f"second={golden_path}", *both) as served:
        found = asyncio.run(soak(served, golden, clean, requests=2000))
        assert served.total("nccr_queued_requests") == 0
        assert served.total("nccr_batch_rows_count") < 1700
    assert not found.wrong
    assert found.checked_rows > 2000


def test_sigterm_answers_every_accepted_request(golden_path, heavy, both):
    with sidecar(f"model={golden_path}", *both) as served:
        run = asyncio.run(drain(served, heavy, clients=16))
    assert run.status == 0
    assert run.answered_after > 1
    assert (
        sorted(outcome.code for outcome in run.outcomes if not outcome.scored)
        == ["UNAVAILABLE"] * 16
    )


def test_reloads_under_load_lose_nothing(golden_path, clean, tmp_path, both):
    live = shutil.copy(golden_path, tmp_path / "live.nccr")
    versions = [
        golden_path.with_name("format-4.nccr"),
        golden_path.with_suffix(".npz"),
        golden_path,
    ]
    with sidecar(f"model={live}", "--reload-interval=0.02", *both) as served:
        run = asyncio.run(reloads(served, live, versions, clean[:1], changes=6))
        assert served.total("nccr_reloads_total", outcome="loaded") == 4
    assert {outcome.scored for outcome in run.outcomes} == {True}


def test_a_disk_that_really_fills(golden_path, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*small_disk(tmp_path), "true"]).returncode:
        pytest.skip("needs leave to mount a small file system in a namespace")
    flagged = 255 * np.random.default_rng(0).random((100, 1, 8, 8), np.float32)
    outcomes, stored, dropped = asyncio.run(full_disk(golden_path, flagged))
    assert {outcome.scored for outcome in outcomes} == {True}
    assert 0 < stored == 100 - dropped < 100
