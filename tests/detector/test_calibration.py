from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.calibration import Calibration, rows_needed


def test_p_values_by_hand():
    calibration = Calibration.of([3.0, 1.0, 2.0, 2.0], 0.4)
    np.testing.assert_allclose(calibration.p_values([0, 2, 2.5, 3, 9]), [1, 0.8, 0.4, 0.4, 0.2])
    assert calibration.rank == 2


@given(st.lists(st.integers(0, 30).map(float), min_size=21, max_size=60), st.floats(0.05, 0.5))
def test_at_most_the_promised_share_is_flagged_whatever_the_ties(scores, fpr):
    flagged = [
        Calibration.of(scores[:i] + scores[i + 1 :], fpr).p_values([score])[0] <= fpr
        for i, score in enumerate(scores)
    ]
    assert np.mean(flagged) <= fpr


@given(st.floats(1e-3, 0.5))
def test_the_rows_needed_are_enough_to_flag(fpr):
    assert Calibration.of([0.0] * rows_needed(fpr), fpr).p_values([1.0])[0] <= fpr


@pytest.mark.parametrize("fpr", [0, -0.1, 1, 5, float("nan")])
def test_impossible_rates(fpr):
    with pytest.raises(InputError, match="false-alarm rate must be"):
        rows_needed(fpr)


def test_a_threshold_that_could_flag_nothing_is_refused():
    with pytest.raises(InputError, match="10 of 100 calibration rows"):
        Calibration.of([0.0] * 90 + [inf] * 10, 0.05)
