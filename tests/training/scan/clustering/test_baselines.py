from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import nccr
from nccr.training.scan.clustering import baselines
from nccr.training.scan.features.shards import Shards
from nccr.training.scan.features.vectors import RowFeatures


def scan_by(method, poisoned, **options):
    with pytest.warns(UserWarning, match="here for comparison"):
        return nccr.scan(poisoned.path, poisoned.model, method=method, threads=1, **options)


@pytest.mark.parametrize(
    ("method", "suspects"),
    [(baselines.activation_clustering, 10), (baselines.spectral_signatures, 30)],
)
def test_a_plain_cluster_in_the_last_layer_ranks_first(method, suspects, tmp_path):
    rows, values = np.arange(400), np.random.default_rng(0).standard_normal((400, 20))
    values[:10] += 4
    with (tmp_path / "shard").open("wb") as file:
        RowFeatures(rows, values, values[:, 0], rows // 200, values[:, :0]).save(file)
    probed = SimpleNamespace(
        layout=SimpleNamespace(last_layer=slice(None)), labels=SimpleNamespace(names=range(2))
    )
    found = method(probed, Shards([tmp_path / "shard"], np.array([[0, 1]]), rows // 200, 0))

    assert set(np.argsort(-found.scores)[:10]) == set(range(10))
    assert found.suspects.sum() == suspects


def test_strip_ranks_the_poison_high(poisoned):
    assert roc_auc_score(poisoned.poison, scan_by("strip", poisoned).score) > 0.75


def test_the_papers_method_takes_the_smaller_cluster(poisoned, tmp_path):
    result = scan_by("paper", poisoned, folder=tmp_path)
    nccrs = np.empty(len(result))
    for shard in map(np.load, tmp_path.glob("features/shard-*")):
        nccrs[shard["rows"]] = shard["nccr"]

    assert 0 < result.suspect.mean() < 0.5
    assert roc_auc_score(result.suspect, nccrs) in (0, 1)
    assert "by the method paper" in (tmp_path / "index.html").read_text(encoding="utf-8")
