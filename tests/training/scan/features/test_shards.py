import shutil

import numpy as np
import pytest

import nccr
from nccr.training.scan.features.vectors import RowFeatures


@pytest.fixture
def folder(scanned, tmp_path):
    return shutil.copytree(scanned[1], tmp_path / "out")


def shards_in(folder):
    return sorted((folder / "features").glob("shard-*"))


def test_an_interrupted_scan_resumes_to_the_same_result(poisoned, scanned, tmp_path, monkeypatch):
    save = RowFeatures.save

    def save_one(features, file):
        save(features, file)
        if shards_in(tmp_path):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RowFeatures, "save", save_one)
        with pytest.raises(KeyboardInterrupt):
            nccr.scan(poisoned.path, poisoned.model, folder=tmp_path, threads=1)
    assert not (tmp_path / "report.json").exists()
    result = nccr.scan(poisoned.path, poisoned.model, folder=tmp_path, threads=1)

    assert result.report["shards"] == {"all": 2, "reused": 1}
    np.testing.assert_array_equal(result.score, scanned[0].score)


def test_a_changed_row_or_a_damaged_shard_is_probed_again(poisoned, folder):
    def reused(x):
        result = nccr.scan((x, poisoned.y), poisoned.model, folder=folder, threads=1)
        return result.report["shards"]["reused"]

    x = poisoned.x.copy()
    x[np.flatnonzero(poisoned.y == 9)[-1], 0, 4, 4] = 0.51
    assert reused(x) == 1
    first, second = shards_in(folder)
    first.write_bytes(first.read_bytes()[:-100])
    damaged = bytearray(second.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    second.write_bytes(damaged)
    assert reused(x) == 0


def test_another_models_shards_are_not_used(poisoned, model_path, folder):
    result = nccr.scan(poisoned.path, model_path, folder=folder, threads=1)
    assert (result.report["shards"]["reused"], len(shards_in(folder))) == (0, 2)
