import json
import subprocess

import pytest
import tritonclient.grpc as triton

from nccr.serving.client import child_sidecar
from tests.support.processes import WITHOUT_TRAIN_EXTRA, nccr_command, run_nccr
from tests.support.sidecars import infer, read_metric


def test_it_serves_without_torch_and_stops_cleanly(golden_path, adversarial):
    arguments = (golden_path, f"other={golden_path}", "--port=0", "--metrics-port=0", "--json")
    command = nccr_command("serve", *arguments, prelude=WITHOUT_TRAIN_EXTRA)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            ready = json.loads(process.stdout.readline())
            assert ready["models"] == ["format-1", "other"]
            assert ready["grpc"].startswith("127.0.0.1:")
            with triton.InferenceServerClient(ready["grpc"]) as client:
                answer = infer(client, adversarial[:2], model="other").get_response()
            assert answer.parameters["nccr_flagged"].bool_param
            counted = read_metric(
                ready["metrics"], "nccr_inputs_total", model="other", verdict="flagged"
            )
            assert counted == 2
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(("option", "key"), [("--port", "grpc"), ("--metrics-port", "metrics")])
def test_a_port_in_use_is_refused(golden_path, option, key):
    with child_sidecar(golden_path) as ready:
        taken = ready[key].removesuffix("/metrics").rpartition(":")[2]
        done = run_nccr(
            "serve", golden_path, "--port=0", "--metrics-port=0", option, taken, status=2
        )
    assert f"choose another {option}" in done.stderr
