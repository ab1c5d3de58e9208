"""On a clock that only the model's work moves, so that nothing here depends on the machine."""

import time

import pytest

import nccr
from nccr.detector.probe.run import Probe
from nccr.toolkit.autodiff.torch_graph import TorchGraph
from nccr.toolkit.classifier import Classifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def clock(monkeypatch):
    """A row costs a tenth of a second in the probe, and as much in the interpreter."""
    now = [0.0]

    def costly(method, seconds):
        def run(self, rows, *others, **keywords):
            now[0] += seconds * len(rows)
            return method(self, rows, *others, **keywords)

        return run

    monkeypatch.setattr(Probe, "read", costly(Probe.read, 0.1))
    monkeypatch.setattr(Classifier, "logits", costly(Classifier.logits, 0.1 / 2.2))
    monkeypatch.setattr(TorchGraph, "__call__", costly(TorchGraph.__call__, 0.1))
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr("nccr.training.fitting.heads.mlp_training._STEPS", 50)
    monkeypatch.setattr("nccr.training.fitting.fit.request_cost", lambda *_: {})
    return now


@pytest.mark.parametrize(("minutes", "all_rows"), [(4.5, False), (8, True)])
def test_a_slow_model_is_fitted_in_time_and_the_cuts_are_named(
    clock, model_path, data_path, minutes, all_rows
):
    report = nccr.fit(model_path, data_path, 0.05, seed=0, budget=minutes).report
    warnings = " ".join(report["warnings"])

    assert 0.7 < clock[0] / 60 / minutes < 1.1
    assert {"FGSM", "PGD"} <= {attack["name"].split()[0] for attack in report["attacks"]}
    assert any(attack["name"].startswith("Smooth, ") for attack in report["attacks"])
    assert "no time for" in warnings
    assert "C&W" in warnings
    assert ("of the 900 rows" not in warnings) == all_rows


def test_a_budget_too_small_for_the_rate_is_overrun_and_says_so(clock, model_path, data_path):
    report = nccr.fit(model_path, data_path, 0.005, seed=0, budget=0.5).report
    assert report["threshold"]["rows"] >= 200
    assert any("over its budget" in warning for warning in report["warnings"])
    assert not any("attack head is off" in warning for warning in report["warnings"])
