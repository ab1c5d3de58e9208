import csv

import numpy as np
import pytest
from scipy import stats

import nccr
from nccr.analysis.studies.retraining import trainer
from tests.support.digits import digits
from tests.support.studies import values

PLAN = """
epsilon = "20/255"
suites = 6
data = { train = "train.npz", test = "test.npz" }
robustness = { rows = 50, clever_rows = 0 }
model = [{ name = "net", network = "lenet4", epochs = 8 }]
retraining = [
    { name = "a", strategy = "random", epochs = 1 },
    { name = "b", strategy = "random", epochs = 1 },
    { name = "c", strategy = "deepgini", rate = 0.1 },
    { name = "d", strategy = "be-st", norm = "l2" },
    { name = "e", epochs = 1 },
]
"""


@pytest.mark.filterwarnings("ignore:6 models are few")
def test_a_family_is_trained_measured_correlated_and_resumed(tmp_path, monkeypatch):
    x, y = digits()
    pixels = (x[:, 0].repeat(2, axis=1).repeat(2, axis=2) * 255).astype(np.uint8)
    np.savez(tmp_path / "train.npz", x=pixels[:400], y=y[:400])
    np.savez(tmp_path / "test.npz", x=pixels[400:520], y=y[400:520])
    (tmp_path / "study.toml").write_text(PLAN)
    report = nccr.study.correlate(tmp_path / "study.toml", folder=tmp_path / "out")

    family = report["tables"]["family"]
    measures = [values(report, "measures", model=member["model"]) for member in family]
    assert [m["kind"] for m in family] == ["natural", *["retrained"] * 4, "adversarially trained"]
    assert len({(tmp_path / "out" / member["file"]).read_bytes() for member in family}) == 6
    assert measures[0]["accuracy"] > 0.8
    assert sorted({record["rows"] for record in report["tables"]["suites"]}) == [
        *range(20, 121, 20)
    ]
    change = values(report, "changes", model="net + e")
    assert change["NCCR"] == pytest.approx(measures[-1]["NCCR"] - measures[0]["NCCR"])
    assert change["CAV"] == pytest.approx(measures[-1]["accuracy"] - measures[0]["accuracy"])

    with (tmp_path / "out" / "correlations.csv").open() as file:
        lines = {
            (r["scope"], r["method"], r["first"], r["second"]): r for r in csv.DictReader(file)
        }
    count = len(measures[0])
    assert sum(key[:2] == ("models", "pearson") for key in lines) == count * (count - 1) / 2
    assert {key[0] for key in lines} == {"models", "suites", "gains", "changes"}
    tau = stats.kendalltau(*([own[name] for own in measures] for name in ("ER PGD", "NCCR")))
    assert float(lines["models", "kendall", "ER PGD", "NCCR"]["coefficient"]) == tau.statistic

    monkeypatch.setattr(trainer, "TunableModel", None)
    monkeypatch.setattr("nccr.analysis.studies.common.result.render", lambda *_, **__: b"")
    assert nccr.study.correlate(tmp_path / "study.toml", folder=tmp_path / "out") == report
