"""`nccr serve --workers`, as real processes."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tritonclient.grpc as triton

from benchmarks.operations.sidecar import sidecar
from tests.support.processes import run_nccr
from tests.support.sidecars import eventually, infer
from tests.support.web import call, document

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

OPTIONS = ("--workers=2", "--http-port=0")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_workers_are_one_sidecar_to_clients_metrics_and_the_operator(
    golden_path, golden_rows, tmp_path
):
    x, bundle = golden_rows["x"], shutil.copy(golden_path, tmp_path / "digits.nccr")
    with sidecar(bundle, *OPTIONS, f"--quarantine={tmp_path}", "--reload-interval=0") as served:

        def over_grpc(row):
            own = [("grpc.use_local_subchannel_pool", 1)]
            with triton.InferenceServerClient(served.address, channel_args=own) as client:
                return infer(client, row[None], "nccr_flagged").as_numpy("nccr_flagged")[0]

        def over_http(row):
            return call(served.url, body=document(row[None])).json["parameters"]["nccr_flagged"]

        with ThreadPoolExecutor(4) as pool:
            for ask in (over_grpc, over_http):
                assert list(pool.map(ask, x)) == golden_rows["flagged"].tolist()
        assert served.total("nccr_requests_total", code="OK") == 2 * len(x)
        # Whichever worker gets a row the second time, it is a retry.
        assert served.total("nccr_distinct_inputs_total") == len(x)
        statistics = call(served.url, "/v2/models/digits/stats").json["model_stats"][0]
        assert statistics["inference_count"] == 2 * len(x)
        assert served.total("nccr_calibrated_false_alarm_ratio") == 0.05

        shutil.copy(golden_path.with_name("format-4.nccr"), bundle)
        served.process.send_signal(signal.SIGHUP)
        eventually(lambda: served.total("nccr_reloads_total", outcome="loaded") == 1)
        assert served.total("nccr_bundle_info") == 1

        port = f"--port={served.address.rpartition(':')[2]}"
        second = run_nccr("serve", bundle, "--workers=2", port, "--metrics-port=0", status=2)
        assert "--port" in second.stderr
        family = served.family()
        served.process.terminate()
        assert served.process.wait(60) == 0
        eventually(lambda: not any(map(is_alive, family)))
    assert len(list((tmp_path / "digits").glob("*.npz"))) == golden_rows["flagged"].sum()


def test_a_lost_worker_ends_the_sidecar_and_a_lost_supervisor_ends_the_workers(golden_path):
    for victim, status in ((-1, 3), (0, -signal.SIGKILL)):
        with sidecar(golden_path, *OPTIONS) as served:
            family = served.family()
            os.kill(family[victim], signal.SIGKILL)
            assert served.process.wait(60) == status
            eventually(lambda family=family: not any(map(is_alive, family)))


def test_a_bad_bundle_is_reported_once(tmp_path):
    (path := tmp_path / "bad.nccr").write_text("no bundle")
    done = run_nccr("serve", path, *OPTIONS, "--port=0", "--metrics-port=0", status=2)
    assert done.stderr.count("bad.nccr") == 1
