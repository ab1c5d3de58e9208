import json

import numpy as np
import pytest

from nccr.analysis.evaluation.baseline import read_baseline
from nccr.analysis.evaluation.gates import gates_of
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.detector.errors import InputError
from nccr.training.fitting.report import share


def report_of(alarms=(10, 1000), not_run=(), luck=0, **attacks):
    def flagged(count, rows):
        return {"flagged": {"0.01": share(np.arange(rows) < count)}}

    return {
        "format_version": 1,
        "fpr": 0.01,
        "clean": flagged(*alarms),
        "attacks": [
            {"name": name, "flagged_with_luck": share(np.arange(rows) < count + luck)}
            | flagged(count, rows)
            for name, (count, rows) in attacks.items()
        ],
        "threshold_noise": 2,
        "adaptive": [],
        "corruptions": [],
        "not_run": list(not_run),
        "model_sha256": None,
    }


def gate(report, baseline=None, **options):
    [found] = gates_of(report, EvaluateOptions(**options), baseline)["gates"]
    return found["passed"], " ".join(found["reasons"])


def test_the_attack_that_is_caught_too_seldom_is_named():
    passed, why = gate(report_of(pgd=(190, 200), patch=(14, 200)), min_caught=0.8)
    assert (passed, why) == (False, "patch: 7% (14 of 200) caught")


def test_chance_seldom_fails_a_release_that_just_meets_its_gates():
    rng, options = np.random.default_rng(0), EvaluateOptions(min_caught=0.8, max_false_alarms=0.01)

    def draw(caught, alarms):
        attacks = {str(n): (rng.binomial(100, caught), 100) for n in range(8)}
        return report_of((rng.binomial(2000, alarms), 2000), **attacks)

    def failed(*truth):
        runs = (gates_of(draw(*truth), options, draw(0.8, 0.01))["gates"] for _ in range(60))
        return np.mean([[not each["passed"] for each in run] for run in runs], axis=0)

    assert failed(0.8, 0.01).max() < 0.1
    assert failed(0.6, 0.03).min() > 0.9


@pytest.mark.parametrize(
    ("report", "options"),
    [
        (report_of(), {"min_caught": 0.5}),
        (report_of(pgd=(3, 3)), {"min_caught": 0.5}),
        (report_of(pgd=(99, 100), not_run=["Patch"]), {"min_caught": 0.5}),
        (report_of((0, 60)), {"max_false_alarms": 0.01}),
        (report_of(pgd=(99, 100)), {"baseline": report_of(pgd=(99, 100), patch=(9, 100))}),
    ],
)
def test_a_gate_that_was_not_measured_fails(report, options):
    passed, why = gate(report, **options)
    assert not passed
    assert "not measured" in why


def test_a_baseline_fails_a_loss_and_passes_a_gain():
    better, worse = report_of(pgd=(180, 200)), report_of((60, 1000), pgd=(120, 200))
    assert gate(better, worse)[0]
    passed, why = gate(worse, better)
    assert not passed
    assert "pgd: caught 60.0%" in why
    assert "Clean: false alarms 6.0%" in why


def test_a_loss_that_the_thresholds_luck_explains_passes_and_is_named():
    passed, why = gate(report_of(pgd=(120, 200), luck=55), report_of(pgd=(180, 200)))
    assert passed
    assert "Less is caught of pgd (60%, against 90%)" in why
    looser = json.loads(json.dumps(report_of(pgd=(180, 200))).replace('"0.01"', '"0.02"'))
    assert not gate(report_of(pgd=(120, 200), luck=55), looser | {"fpr": 0.02})[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_is_read_as_a_shell_saves_it(tmp_path, encoding):
    (tmp_path / "report.json").write_text(json.dumps(report_of(pgd=(1, 50))), encoding)
    assert read_baseline(tmp_path)["attacks"][0]["name"] == "pgd"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no report of nccr evaluate"),
        ('{"verdict": "poisoned"}', "no report of nccr evaluate"),
        (json.dumps(report_of() | {"fpr": 0.5}), "no report of nccr evaluate"),
        (json.dumps(report_of() | {"format_version": 2}), "later nccr"),
    ],
)
def test_another_file_is_no_baseline(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_baseline(tmp_path / "report.json")
