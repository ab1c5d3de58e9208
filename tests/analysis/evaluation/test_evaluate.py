import json

import numpy as np
import pytest

import nccr
from nccr.analysis.evaluation.attackers import run_adaptive
from nccr.analysis.evaluation.evaluate import evaluate
from nccr.analysis.evaluation.evaluation_set import EvaluationSet
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.analysis.evaluation.page import page_of
from nccr.analysis.evaluation.report import report_of
from nccr.demo.network import to_onnx
from nccr.detector.scorer import Scorer
from nccr.toolkit.progress import silent
from tests.conftest import GOLDEN
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits, network, plain_pgd, trained_on
from tests.support.graphs import CPU, saved
from tests.test_odd_signatures import CASES
from tests.test_odd_signatures import fitted as fitted_case

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = (array[UNSEEN_ROWS] for array in digits())


def report(detector, data=(X, Y), **options):
    found = report_of(evaluate(detector, data, EvaluateOptions(**{"attacks": ()} | options), CPU))
    return json.loads(json.dumps(found, allow_nan=False))


def test_false_alarms_are_those_of_check(fitted):
    found, flagged = report(fitted), fitted.check(X).flagged
    assert found["clean"]["flagged"]["0.05"]["count"] == flagged.sum() > 0
    assert sum(found["clean"]["heads"].values()) == flagged.sum()
    assert [each["flagged"]["0.05"]["count"] for each in found["classes"]] == [
        flagged[digit == Y].sum() for digit in range(10)
    ]
    names = {each["name"] for each in found["corruptions"] if each["mild"]}
    assert {"JPEG 75", "Blur 0.5 px", "Brightness -15%", "Brightness +15%", "Noise 8/255"} < names


def test_rows_that_shaped_the_bundle_and_duplicates_are_left_out(fitted):
    x = digits()[0][FIT_ROWS]
    rows, held_out = report(fitted, np.concatenate([x, X, X]))["rows"], 135
    assert rows["judged"] == len(X) + held_out
    assert (rows["fitted"], rows["duplicate"]) == (len(x) - held_out, len(X))
    with pytest.raises(nccr.InputError, match=r"at least 50.*that the bundle was fitted on"):
        report(fitted, x[:150])


def test_of_the_users_samples_only_those_that_fool_the_model_count(fitted):
    attacked = plain_pgd(network(), X, Y, 0.1)
    result = fitted.check(attacked)
    fooled = result.prediction != Y
    found = report(fitted, samples={"labelled": (attacked, Y), "bare": attacked})
    labelled, bare = found["attacks"]

    assert 0 < labelled["success"]["count"] == fooled.sum() < len(X)
    assert labelled["flagged"]["0.05"]["count"] == result.flagged[fooled].sum()
    assert bare["flagged"]["0.05"]["count"] == result.flagged.sum()
    assert any(warning.startswith("bare: There are no labels") for warning in found["warnings"])


def test_samples_that_lack_some_labels_are_named(golden):
    found = report(golden, samples={"mine": (X[:3], np.array(["", *map(str, Y[1:3])]))})
    assert any("without a label (1)" in warning for warning in found["warnings"])


def test_attacks_keep_to_their_budgets_and_are_marked_if_fit_saw_them(fitted):
    found = report(fitted, (X[:60], Y[:60]), attacks=["fgsm", "pgd", "square"], epsilon=[0.2])
    attacks = {attack["name"]: attack for attack in found["attacks"]}
    assert {name: attack["seen_at_fit"] for name, attack in attacks.items()} == {
        "FGSM 51/255": "yes",
        "PGD 51/255": "yes",
        "PGD L2 0.8": "related",
        "PGD targeted 51/255": "related",
        "Square 51/255": "no",
    }
    assert attacks["PGD 51/255"]["median_size"]["linf"] == pytest.approx(0.2, abs=1 / 255)
    assert attacks["PGD 51/255"]["auroc"]["value"] > 0.8


def test_the_held_out_attacks_come_first_and_are_marked(fitted):
    attacks = ["pgd", "jpeg", "lowfreq", "patch", "eot", "transfer"]
    found = report(fitted, (X[:60], Y[:60]), attacks=attacks, epsilon=[0.2])["attacks"]
    assert [(each["family"], each["held_out"], each["seen_at_fit"]) for each in found[:6]] == [
        *(("EOT", True, "no"), ("Transfer", True, "no"), ("Patch", True, "no")),
        *(("JPEG", False, "yes"), ("Low-frequency", False, "no"), ("PGD", False, "yes")),
    ]
    assert all(each["success"]["count"] for each in found)


def test_a_transferred_attack_is_made_on_the_given_model(fitted, tmp_path):
    def fooled(labels):
        other = saved(to_onnx(trained_on(X, labels), side=8), tmp_path)
        options = {"attacks": ["transfer"], "epsilon": [0.2], "surrogate": other}
        return report(fitted, **options)["attacks"][0]["success"]["rate"]

    assert fooled(Y) > 0.5 > fooled(np.roll(Y, 1))


def test_the_guarded_model_is_refused_as_a_surrogate_before_the_data_is_read(fitted, model_path):
    with pytest.raises(nccr.InputError, match="nothing would be transferred"):
        report(fitted, model_path.with_name("missing"), surrogate=model_path, attacks=["transfer"])


def test_a_transferred_attack_without_another_model_says_what_it_was_made_on(fitted):
    said = report(fitted, attacks=["transfer"], epsilon=[0.2])["warnings"]
    assert any("a copy of the model" in warning for warning in said)


def test_an_attacker_who_must_reach_a_class_has_not_fooled_the_model_with_another(fitted):
    rows = EvaluationSet(fitted, (X, Y), EvaluateOptions(), silent)
    free, aimed = (
        run_adaptive(rows, fitted, [0.12], 600, targeted=targeted)[0][0]
        for targeted in (False, True)
    )
    assert aimed.attacker == "target"
    assert 0 < len(aimed.outcome.successes) < len(free.outcome.successes) / 2


def test_the_adaptive_attacker_evades_where_plain_pgd_is_caught(fitted):
    found = report(fitted, attacks=["pgd", "adaptive"], epsilon=[0.3])
    plain = 1 - found["attacks"][0]["flagged"]["0.05"]["rate"]
    evaded = {each["attacker"]: each["evaded"]["0.05"]["rate"] for each in found["adaptive"]}
    assert evaded["bundle"] > 0.9
    assert evaded["model"] > plain + 0.2


def test_the_attacker_with_a_fast_bundle_gets_through_its_screen(golden, monkeypatch):
    doubted, score = [], Scorer.score

    def watched(self, statistics):
        doubted.append(self.doubts(statistics))
        return score(self, statistics)

    options = EvaluateOptions(attacks=["adaptive"])
    rows = EvaluationSet(golden, (X, Y), options, silent)
    monkeypatch.setattr(Scorer, "score", watched)
    (evasion,), _ = run_adaptive(rows, golden, [0.3], 600, rows=24)

    assert (evasion.outcome.successes.p_value > golden.fpr).sum() >= 18
    assert (~doubted[-1]).sum() >= 18


@pytest.mark.parametrize("case", ["one vector", "any length", "a mask"])
def test_other_signatures_are_attacked_and_drawn(case, tmp_path, monkeypatch):
    monkeypatch.setattr("nccr.analysis.evaluation.attackers.ADAPTIVE_STEPS", 3)
    monkeypatch.setattr("nccr.training.fitting.heads.mlp_training._STEPS", 50)
    detector, _ = fitted_case(case, tmp_path)
    data = {name: rows * 1.01 if name == "x" else rows for name, rows in CASES[case][1].items()}
    options = EvaluateOptions(attacks=["fgsm", "adaptive"], epsilon=[0.3], budget=0.1)
    found = evaluate(detector, data, options, CPU)

    assert [each.attacker for each in found.evasions] == ["bundle", "target", "model"], found.notes
    page = page_of(found, report_of(found), bundle="b", data="d")
    # One vector is a table's row, and nothing fools the model of any length.
    assert (b'class="trace"' in page) == (case == "a mask")
    assert (" → ".encode() in page) == (case == "one vector")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attacks": ["bim"]}, "some of eot.*not .'bim'"),
        ({"attacks": ["fakebob"]}, "FAKEBOB does not suit pictures"),
        ({"surrogate": GOLDEN / "format-3.npz"}, "add transfer"),
        ({"surrogate": GOLDEN / "format-3.npz", "attacks": None}, "--surrogate.*not an ONNX"),
        ({"epsilon": [8]}, "such as 8/255"),
        ({"attacker": GOLDEN / "format-4.nccr"}, "add adaptive"),
        ({"attacker": GOLDEN / "format-3.nccr", "attacks": None}, "the same secret"),
        ({"attacker": GOLDEN / "format-3-extras.nccr", "attacks": None}, "another model"),
        ({"samples": {"mine": np.zeros((3, 5))}}, "--samples mine: "),
        ({"samples": {"mine": X * 255}}, "--samples mine: 397 of the 397.*from 0 to 1"),
        ({"data": X * 255}, "flags 100% of the rows that should be clean.*from 0 to 1"),
        ({"data": 1 - X}, "should be clean.*check their preprocessing"),
    ],
)
def test_bad_options(golden, options, message):
    with pytest.raises(nccr.InputError, match=message):
        report(golden, **options)


@pytest.mark.parametrize(
    ("dtype", "attacks", "runs"),
    [("int16", None, True), ("float32", None, False), ("float32", ["fakebob"], True)],
)
def test_fakebob_runs_on_sound_and_on_floats_if_asked(dtype, attacks, runs, monkeypatch):
    chosen = []
    monkeypatch.setattr("nccr.analysis.evaluation.options.FAMILIES", {"fakebob": "FAKEBOB"})
    monkeypatch.setattr(
        "nccr.analysis.evaluation.attackers.run_attacks",
        lambda eval_set, network, attacks, *_: (chosen.extend(attacks) or [], []),
    )
    x = np.random.default_rng(1).normal(0, 4000 if dtype == "int16" else 1, (60, 60))
    data = {"x": x.astype(dtype), "gain": np.ones(60)}
    report(nccr.load(GOLDEN / "format-4-extras.nccr"), data, attacks=attacks)
    assert [attack.family for attack in chosen] == ["FAKEBOB"] * runs
