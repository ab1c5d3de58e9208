from dataclasses import replace

import numpy as np
import pytest

from nccr.detector.detector import Detector, bundle_of
from tests.support.digits import UNSEEN_ROWS, digits, network, plain_pgd
from tests.support.graphs import CPU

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
