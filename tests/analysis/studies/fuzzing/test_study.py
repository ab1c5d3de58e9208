import numpy as np
import pytest
import torch

import nccr
from nccr.analysis.studies.fuzzing.target import FuzzTarget
from nccr.analysis.studies.options import FUZZERS
from tests.support.digits import network
from tests.support.graphs import mlp, rows_for, saved
from tests.support.studies import values

OPTIONS = {"epsilon": 51 / 255, "rows": 40, "passes": 42}


@pytest.mark.parametrize("method", FUZZERS)
def test_faults_are_real_and_distinct_and_the_passes_are_counted(
    method, model_path, train, unseen, tmp_path, monkeypatch
):
    passes, read = [], FuzzTarget.run

    def counted(self, unit, *others, **options):
        passes.append(len(unit))
        if unit.requires_grad:
            unit.register_hook(lambda gradient: passes.append(len(gradient)))
        return read(self, unit, *others, **options)

    monkeypatch.setattr(FuzzTarget, "run", counted)
    report = nccr.study.fuzz(
        model_path, unseen, train=train, folder=tmp_path, methods=[method], **OPTIONS
    )
    found, faults = values(report, "faults"), np.load(tmp_path / f"faults-{method}.npz")
    answers = network()(torch.tensor(faults["x"])).argmax(dim=1).numpy()

    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.iterdir())
    assert (
        0 < found["faults"] == len(set(zip(faults["seed"], answers, strict=True))) == len(answers)
    )
    assert (answers != faults["y"]).all()
    assert (faults["y"] == unseen[1][faults["seed"]]).all()
    assert sum(passes) / passes[0] <= found["passes"] <= 42
    assert found["passes"] >= 37
    assert values(report, "growth", passes=42)["faults"] == found["faults"]
    assert values(report, "growth", passes=0)["faults"] == 0
    gains = {r["measure"]: r["gain"] for r in report["tables"]["coverage"] if r["gain"] is not None}
    assert min(gains.values()) >= 0 < gains["KMNC"]
    furthest = np.abs(faults["x"] - unseen[0][faults["seed"]]).max()
    assert (furthest <= 51.6 / 255) == (method not in ("deepxplore", "deephunter"))


@pytest.mark.filterwarnings("ignore")
def test_rows_that_are_no_pictures_are_fuzzed_alike_for_one_seed(tmp_path):
    path, x = saved(mlp(), tmp_path), rows_for(mlp(), 60)
    first, again, other = (
        nccr.study.fuzz(path, x[:20], train=x[20:], seed=seed, epsilon=0.3, passes=12)["tables"]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert {record["method"] for record in first["faults"]} == set(FUZZERS.values())
