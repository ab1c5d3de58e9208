import json
import socket

import pytest

import nccr
from nccr.detector.runtime.options import RuntimeOptions
from nccr.training.scan.features.ray_cluster import on_the_head
from tests.support.processes import run_nccr

pytest.importorskip("ray", reason="needs the ray extra")


def test_a_local_cluster_gives_the_same_ranking(poisoned, scanned, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-a-secret")  # Or one is made in the real home.
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    options = ("--model", poisoned.model, "--ray=local", "--threads=1", "--json")
    done = run_nccr("scan", poisoned.path, "-o", tmp_path, *options, status=1)

    assert json.loads(done.stdout) == scanned[0].report
    assert (tmp_path / "samples.csv").read_bytes() == (scanned[1] / "samples.csv").read_bytes()


def test_an_address_without_a_cluster_is_refused(poisoned):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(nccr.InputError, match="no Ray cluster answers"):
            nccr.scan(poisoned.path, poisoned.model, ray=f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("address", "device", "here"),
    [
        ("head:6379", "cuda:1", "auto"),
        ("auto", "cpu", "cpu"),
        ("local", "cuda", "cuda"),
        (None, "cuda", "cuda"),
    ],
)
def test_only_a_clusters_head_may_lack_the_gpu(address, device, here):
    assert on_the_head(address, RuntimeOptions(device)).device == here
