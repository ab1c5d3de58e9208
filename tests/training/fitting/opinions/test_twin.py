import numpy as np

import nccr
from tests.support.digits import UNSEEN_ROWS, digits, network, plain_pgd

X, Y = (array[UNSEEN_ROWS] for array in digits())


def test_the_twin_keeps_the_right_class_of_many_rows_that_fool_the_model(fitted):
    assert fitted.report["second_opinion"]["source"].startswith("twin")
    assert np.mean(fitted.check(X).second_opinion == Y) > 0.85
    result = fitted.check(plain_pgd(network(), X, Y, 0.12))
    fooled = result.prediction != Y
    assert fooled.sum() > 100
    assert np.mean(result.second_opinion[fooled] == Y[fooled]) > 0.25


def test_it_is_stored_in_the_bundle(fitted, tmp_path):
    fitted.save(tmp_path / "bundle")
    ours, loaded = fitted.check(X), nccr.load(tmp_path / "bundle").check(X)
    for column in ("second_opinion", "p_value", "reason"):
        np.testing.assert_array_equal(getattr(loaded, column), getattr(ours, column))


def test_a_bundle_without_one_answers_minus_one(golden):
    assert set(golden.check(X).second_opinion) == {-1}
