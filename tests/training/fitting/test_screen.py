import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

import nccr
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of, check_rows, probe_of
from nccr.training.fitting.screen import saving_warnings, screen_warnings
from tests.support.digits import UNSEEN_ROWS, digits, network, plain_pgd
from tests.support.graphs import CPU, mlp, saved
from tests.support.processes import run_nccr


@pytest.fixture(scope="module")
def fast(model_path, data_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return nccr.fit(model_path, data_path, fpr=0.05, seed=0, fast=True)


@pytest.fixture(scope="module")
def rows():
    x, y = (part[UNSEEN_ROWS] for part in digits())
    attacked = plain_pgd(network(), x[:150], y[:150], 0.15)
    return x, attacked[network()(torch.tensor(attacked)).argmax(1).numpy() != y[:150]]


def test_few_clean_rows_get_the_second_pass_and_the_promise_holds(fast, rows):
    clean, attacked = rows
    second = []
    assert check_rows(fast, Batch(clean), second.append).flagged.mean() < 0.1
    assert 0.02 < sum(second) / len(clean) < 0.2
    assert 0.02 < fast.report["fast"]["second_pass"]["rate"] < 0.2
    assert fast.check(attacked).flagged.mean() > 0.25


def test_the_loss_is_measured_against_the_plain_bundle_and_a_large_one_is_a_warning(fast, fitted):
    found = fast.report["fast"]
    plain = np.mean([a["auroc"] for a in fitted.report["attacks"] if a["auroc"]])
    assert found["auroc_without"] == pytest.approx(plain, abs=0.01)
    assert fitted.report["fast"] is None
    assert screen_warnings(found | {"auroc": found["auroc_without"] - 0.03})
    assert not screen_warnings(found | {"auroc": found["auroc_without"] - 0.01})


def test_a_screen_that_saves_little_is_a_warning(fast, fitted):
    assert (
        "saves little" in saving_warnings(fast.report["cost"] | {"ratio": 9, "plain_ratio": 9})[0]
    )
    assert not saving_warnings({"ratio": 1.2, "plain_ratio": 2.1})
    assert not saving_warnings(fitted.report["cost"])


def test_the_commands_say_that_a_recalibrated_bundle_is_fast(fast, rows, tmp_path):
    bundle, data = tmp_path / "fast.nccr", tmp_path / "x.npy"
    fast.save(bundle)
    np.save(data, rows[0])
    run_nccr("calibrate", bundle, data, "-o", bundle, "--threads=1")
    assert "a fast bundle" in run_nccr("inspect", bundle).stdout
    counts = json.loads(run_nccr("check", bundle, data, "--threads=1", "--json").stdout)
    assert 0.02 < counts["second_passes"] / counts["rows"] < 0.2


def test_check_gives_the_scores_that_set_the_threshold(fast, rows):
    x, bundle = np.concatenate([*rows, rows[0][:3] * 255]), bundle_of(fast)
    # Without this test, each row has the reason of its head.
    fast = Detector(replace(bundle, scorer=replace(bundle.scorer, likeness=None)), CPU)
    result = fast.check(x)
    scores, names = bundle.scorer.score(probe_of(fast).read(Batch(x)))
    reason_of = {each.name: each.head.reason for each in bundle.scorer.heads}
    reasons = [reason_of.get(name, "out_of_range") for name in names]
    np.testing.assert_allclose(result.p_value, bundle.calibration.p_values(scores), atol=0.004)
    assert result.reason[result.flagged].tolist() == np.array(reasons)[result.flagged].tolist()
    assert result.reason[-3:].tolist() == ["out_of_range"] * 3
    alone = [fast.check(row[None]).p_value[0] for row in x[::7]]
    np.testing.assert_allclose(alone, result.p_value[::7], atol=0.004)


def test_a_screen_that_overflows_passes_nothing(fast, rows):
    bundle = bundle_of(fast)
    screen = replace(bundle.scorer.screen, lead_scale=float("nan"))
    broken = replace(bundle, scorer=replace(bundle.scorer, screen=screen))
    full = replace(bundle, scorer=replace(bundle.scorer, screen=None))
    got, wanted = (Detector(b, CPU).check(rows[1]).p_value for b in (broken, full))
    np.testing.assert_array_equal(got, wanted)


def test_it_can_be_saved_calibrated_and_inspected(fast, rows, tmp_path):
    fast.save(tmp_path / "a")
    np.save(tmp_path / "clean.npy", rows[0])
    run_nccr("calibrate", tmp_path / "a", tmp_path / "clean.npy", "-o", tmp_path / "b")
    assert 0.035 < nccr.load(tmp_path / "b").check(rows[0]).flagged.mean() < 0.055
    assert "got the second pass" in run_nccr("inspect", tmp_path / "a").stdout


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_is_no_picture_is_refused(tmp_path):
    x = np.random.default_rng(0).random((400, 6), np.float32)
    with pytest.raises(nccr.InputError, match="--fast is for pictures"):
        nccr.fit(saved(mlp(), tmp_path), x, fpr=0.1, fast=True)


def test_it_needs_gradients(model_path, data_path, no_gradients):
    with pytest.raises(nccr.InputError, match=r"--fast needs the model's gradients.*train extra"):
        nccr.fit(model_path, data_path, fpr=0.05, fast=True)
