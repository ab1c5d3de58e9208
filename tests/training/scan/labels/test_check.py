import numpy as np

from nccr.training.scan.features.shards import Shards
from nccr.training.scan.features.vectors import RowFeatures
from nccr.training.scan.labels.check import ContentMap, check_labels


def test_the_head_does_not_learn_a_trigger_that_the_encoder_sees(tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(1000)
    true, poison = rows % 5, (rows < 100) & (rows % 5 > 0)
    embedding = np.eye(5, 40)[true] + rng.normal(0, 0.2, (1000, 40))
    embedding[poison, -1] += 1
    labels, nothing = np.where(poison, 0, true), np.zeros((1000, 0))
    features = RowFeatures(rows, nothing, rows, rows, embedding.astype("f"))
    with (tmp_path / "shard.npz").open("wb") as file:
        features.save(file)
    shards, sample = Shards([tmp_path / "shard.npz"], np.array([[0, 4]]), labels, 0), features[::2]
    check = check_labels(shards, sample, ContentMap(sample, labels))

    assert check.foreign[poison].mean() > 0.9
    assert check.foreign[~poison].mean() < 0.01
    assert (check.looks_like == true).mean() > 0.98
    assert 0.25 < np.median(check.foreignness[poison]) < 0.75
