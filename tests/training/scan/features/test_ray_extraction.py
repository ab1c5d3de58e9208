import json
import socket

import numpy as np
import pytest

import nccr
from nccr.detector.runtime.options import RuntimeOptions
from nccr.training.scan.features.ray_cluster import on_the_head
from tests.support.photos import colour_model, patch_encoder, photos
from tests.support.processes import run_nccr

pytest.importorskip("ray", reason="needs the ray extra")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_local_cluster_gives_the_same_ranking(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-a-secret")  # Or one is made in the real home.
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    rows, data, here, there = photos(stickers=12), *(tmp_path / n for n in ("set.npz", "a", "b"))
    np.savez(data, x=rows.x, y=rows.y)
    model, encoder = colour_model(tmp_path), patch_encoder(tmp_path)
    result = nccr.scan(data, model, encoder=encoder, folder=here, threads=1)
    options = ("--model", model, "--encoder", encoder, "--ray=local", "--threads=1", "--json")
    done = run_nccr("scan", data, "-o", there, *options, status=1)

    assert json.loads(done.stdout) == result.report
    assert (there / "samples.csv").read_bytes() == (here / "samples.csv").read_bytes()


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
