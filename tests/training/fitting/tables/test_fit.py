"""Fit and evaluate a table, as a user with a CSV file and scikit-learn would."""

import numpy as np
import pytest

import nccr
from nccr.analysis.evaluation.evaluate import evaluate
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.analysis.evaluation.page import page_of
from nccr.analysis.evaluation.report import report_of
from nccr.analysis.inspection import describe
from nccr.cli.common.report import print_report
from nccr.detector.detector import bundle_of
from nccr.training.fitting.recalibrate import recalibrate
from tests.support.graphs import CPU
from tests.support.payments import GOLDEN, NUMBERS, column_model, matrix_model, payments

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_model_with_one_input_is_fitted_on_a_spreadsheet(tmp_path, capsys):
    (model := tmp_path / "model.onnx").write_bytes(matrix_model())
    payments(3000).to_csv(table := tmp_path / "clean.csv", sep=";", decimal=",")
    detector = nccr.fit(model, table, seed=0, threads=1)
    report = detector.report
    assert (report["table"]["guarded"], report["table"]["categories"]) == (NUMBERS, ["channel"])
    assert report["data"]["accuracy"] > 0.9

    print_report(report)
    printed = " ".join(capsys.readouterr().out.split())
    assert "PGD 0.25 SD" in printed
    assert "aim at class 'fine'. Sizes are in standard deviations" in printed
    # Lowering the risk alone gives a row like any other.
    assert any("no detector can tell" in warning for warning in report["warnings"])

    one_field = next(a["caught"] for a in report["attacks"] if "1 field" in a["name"])
    assert sum(each["count"] for each in report["fields"].values()) == one_field["count"]
    assert report["fields"].keys() <= set(NUMBERS)
    assert any("mostly passes: risk (" in warning for warning in report["warnings"])

    fresh = payments(6000, seed=1)
    result = detector.check(fresh)
    for index in (0, 1):
        assert result.flagged[result.prediction == index].mean() < 0.025

    frauds = fresh[(result.prediction == 1) & (fresh["label"] == "fraud")]
    lowered = frauds[NUMBERS] - fresh[NUMBERS].std() * [1, 1, 0, 1, 0]
    own = detector.check(frauds.assign(**lowered.clip(fresh[NUMBERS].min(), axis=1)))
    said = next(a["caught"]["rate"] for a in report["attacks"] if a["name"] == "PGD 1 SD")
    assert 0.02 < own.flagged[own.prediction == 0].mean() <= said


def test_inspect_lists_the_guarded_columns(tmp_path):
    (model := tmp_path / "model.onnx").write_bytes(column_model())
    found = describe(model, CPU)
    assert [each["name"] for each in found["inputs"][: found["guarded_inputs"]]] == NUMBERS
    assert [each["dtype"] for each in found["inputs"][5:]] == ["object", "int64"]


def test_evaluate_attacks_from_the_rare_class_in_standard_deviations():
    options = EvaluateOptions(attacks="pgd,edits,copied,blend,deepfool", epsilon=[1.5])
    found = evaluate(nccr.load(GOLDEN), payments(700, seed=5), options, CPU)
    report = report_of(found)
    attacks = {attack["name"]: attack for attack in report["attacks"]}
    assert (report["aimed_at"], report["sizes"]) == ("fine", "standard deviations")
    assert attacks["PGD 1.5 SD"]["median_size"]["linf"] == pytest.approx(1.5, abs=0.01)
    assert 60 < attacks["PGD 1.5 SD"]["success"]["rows"] < 120
    assert attacks["Edits to 1 field, 2 SD"]["median_size"]["l0"] == 1
    assert [name for name, attack in attacks.items() if attack["held_out"]] == [
        "Copied fields, up to 5",
        "Blend with an honest row",
    ]
    assert all(attack["success"]["count"] > 10 for attack in attacks.values())
    assert "risk: " in page_of(found, report, bundle="b", data="d").decode()


def test_a_class_keeps_its_threshold_if_fresh_rows_hold_few_of_it():
    detector, fresh = nccr.load(GOLDEN), payments(1000, seed=6)
    fine = fresh[detector.check(fresh).prediction == 0]
    before, after = (
        bundle_of(each).calibration for each in (detector, recalibrate(detector, fine))
    )
    assert after.threshold(1) == pytest.approx(before.threshold(1), rel=0.2)
    assert np.mean(recalibrate(detector, fine).check(fine).flagged) < 0.025
