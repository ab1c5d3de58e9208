from dataclasses import replace

import numpy as np
import pytest

import nccr
from nccr.demo.network import to_onnx
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of, probe_of
from tests.support.digits import (
    FIT_ROWS,
    MODEL_ROWS,
    UNSEEN_ROWS,
    digits,
    network,
    plain_pgd,
    trained_on,
)
from tests.support.graphs import CPU, saved

X, Y = (array[UNSEEN_ROWS] for array in digits())


@pytest.mark.parametrize("spike", [1e6, -50, 2])
def test_one_huge_value_does_not_turn_an_attack_into_a_preprocessing_mistake(
    golden, adversarial, spike
):
    spiked = adversarial.copy()
    spiked[:, 0, 0, 0] = spike
    assert set(golden.check(spiked).reason) == {"adversarial"}


@pytest.mark.parametrize(
    "mistake", [lambda x: 255 * x, lambda x: (x - 0.5) / 0.25, lambda x: x / 255]
)
def test_a_wrong_scale_is_still_out_of_range(golden, clean, mistake):
    assert set(golden.check(mistake(clean)).reason) == {"out_of_range"}


def test_a_row_unlike_any_attack_is_atypical_and_the_verdict_does_not_depend_on_it(fitted):
    bundle = bundle_of(fitted)
    without = Detector(replace(bundle, scorer=replace(bundle.scorer, likeness=None)), CPU)
    # Noise far beyond any that fit made, which leaves the model sure and often wrong.
    x = X.repeat(4, axis=0)
    noisy = (x + np.random.default_rng(0).normal(0, 0.4, x.shape) > 0.6).astype(np.float32)
    result, before = fitted.check(noisy), without.check(noisy)

    np.testing.assert_array_equal(result.p_value, before.p_value)
    renamed = before.reason == "adversarial"
    assert renamed.sum() > 20
    assert np.mean(result.reason[renamed] == "atypical") > 0.7


def test_attacks_stay_adversarial(fitted):
    result = fitted.check(plain_pgd(network(), X, Y, 0.2))
    assert np.mean(result.reason[result.flagged & (result.prediction != Y)] == "adversarial") > 0.75


def marked(x):
    x = x.copy()
    x[:, :, :3, 0] = 0.5
    return x


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_signs_of_a_trigger_rename_many_rows_that_the_other_tests_leave(tmp_path):
    x, y = (array[MODEL_ROWS] for array in digits())
    poisoned = np.concatenate([x, marked(x[:150])]), np.concatenate([y, np.full(150, 3)])
    model = saved(to_onnx(trained_on(*poisoned), side=8), tmp_path)
    detector = nccr.fit(model, digits()[0][FIT_ROWS], fpr=0.05, seed=0, epsilon=[0.1, 0.2])
    bundle = bundle_of(detector)
    blind = replace(bundle.scorer.likeness, most_signs=np.array(np.inf, np.float32))
    without = Detector(replace(bundle, scorer=replace(bundle.scorer, likeness=blind)), CPU)
    result, before = (each.check(marked(X[Y != 3])) for each in (detector, without))

    assert np.mean(result.prediction == 3) > 0.9
    # This faint mark is much like an attack on 64 pixels, so only about half are renamed.
    assert np.mean(result.reason[before.reason == "adversarial"] == "atypical") > 0.25


def test_the_lead_under_the_perturbation_is_where_the_signs_of_a_trigger_read_it(fitted):
    features, seen = bundle_of(fitted).scorer.features, probe_of(fitted).read(Batch(X))
    own = np.eye(10, dtype=bool)[seen.logits.argmax(axis=1)]
    lead = seen.noisy_logits[own] - np.where(own, -np.inf, seen.noisy_logits).max(axis=1)
    column = features.apply(seen.symbols(), 10).vector.numpy()[:, features.noisy_lead_column(10)]
    np.testing.assert_allclose(column, np.arcsinh(lead / features.lead_scale), atol=1e-4)
