import json
import queue
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tritonclient.grpc as triton

from benchmarks.mlserver.launch import free_port
from nccr.serving.client import child_sidecar
from tests.support.processes import WITHOUT_TRAIN_EXTRA, nccr_command, run_nccr
from tests.support.sidecars import eventually, infer, read_metric, refusal, tensors
from tests.support.upstreams import scripted, zeros


def test_it_serves_without_torch_and_stops_cleanly(golden_path, adversarial):
    arguments = (golden_path, f"other={golden_path}", "--port=0", "--metrics-port=0", "--json")
    command = nccr_command("serve", *arguments, prelude=WITHOUT_TRAIN_EXTRA)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            ready = json.loads(process.stdout.readline())
            assert ready["models"] == ["format-3", "other"]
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


def test_options_come_from_variables_and_flags_win(golden_path, adversarial, monkeypatch, capfd):
    variables = {
        "BUNDLES": f"digits={golden_path} second={golden_path}",
        "MODE": "enforce",
        "EXPOSE": "scores",
        "MDOE": "mask",
        "METRICS_PORT": "0",
        "JSON": "true",
        # What Kubernetes sets for a Service named nccr.
        "PORT": "tcp://192.0.2.1:8001",
        "SERVICE_HOST": "192.0.2.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"NCCR_{name}", value)
    command = nccr_command("serve", "--port=0", "--expose=none")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            ready = json.loads(process.stdout.readline())
            with triton.InferenceServerClient(ready["grpc"]) as client:
                assert refusal(infer, client, adversarial[:1])[1] == "nccr: input flagged"
            assert json.loads(process.stdout.readline())["action"] == "refused"
            process.send_signal(signal.SIGHUP)
            labels = {"model": "second", "outcome": "loaded"}
            eventually(lambda: read_metric(ready["metrics"], "nccr_reloads_total", **labels))
        finally:
            process.terminate()
    assert [line for line in capfd.readouterr().err.splitlines() if "NCCR_" in line] == [
        "warning: NCCR_MDOE is not a setting; did you mean NCCR_MODE?"
    ]


@pytest.mark.parametrize(("name", "value"), [("NCCR_TOKEN", "secret"), ("NCCR_TOKEN_FILE", "")])
def test_a_slip_in_a_variable_never_leaves_the_port_open(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert "NCCR_TOKEN_FILE" in run_nccr("serve", "unread.nccr", status=2).stderr


def test_an_empty_mode_is_not_taken_for_shadow(monkeypatch):
    monkeypatch.setenv("NCCR_MODE", "")
    assert "NCCR_MODE is set but empty" in run_nccr("serve", "unread.nccr", status=2).stderr


def test_sigterm_ends_an_idle_stream(golden_path, clean):
    ends = queue.SimpleQueue()
    with child_sidecar(golden_path, "--grace=600") as ready:
        client = triton.InferenceServerClient(ready["grpc"])
        client.start_stream(lambda result, error: ends.put(error))
        client.async_stream_infer("format-3", tensors(clean[:1]))
        assert ends.get(timeout=60) is None
    assert "open a new stream" in ends.get(timeout=60).message()
    client.close()


def test_a_misspelt_mode_is_not_taken_for_shadow(monkeypatch):
    monkeypatch.setenv("NCCR_MDOE", "enforce")
    assert "did you mean NCCR_MODE" in run_nccr("serve", "unread.nccr", status=2).stderr


def test_names_to_pass_through_come_from_a_variable(golden_path, clean, monkeypatch):
    monkeypatch.setenv("NCCR_PASS_THROUGH", "first second")
    with (
        scripted(zeros) as address,
        child_sidecar(golden_path, f"--upstream={address}", "--mode=enforce") as ready,
        triton.InferenceServerClient(ready["grpc"]) as client,
    ):
        assert infer(client, clean[:1], model="second").as_numpy("logits").shape == (1, 10)
        assert refusal(infer, client, clean[:1], model="third")[0] == "PERMISSION_DENIED"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_serves_with_every_standard_stream_closed(golden_path, adversarial):
    def is_ready():
        assert process.poll() is None
        try:
            return client.is_server_ready()
        except triton.InferenceServerException:
            return False

    port = free_port()
    command = nccr_command("serve", f"digits={golden_path}", f"--port={port}", "--metrics-port=0")
    soon = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]
    with (
        subprocess.Popen(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command]) as process,
        triton.InferenceServerClient(f"127.0.0.1:{port}", channel_args=soon) as client,
    ):
        try:
            eventually(is_ready)
            assert infer(client, adversarial).get_response().parameters["nccr_flagged"].bool_param
            streams = {str(Path(f"/proc/{process.pid}/fd/{n}").readlink()) for n in range(3)}
        finally:
            process.terminate()
    assert (streams, process.returncode) == ({"/dev/null"}, 0)
