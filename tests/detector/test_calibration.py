from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.calibration import Calibration, Scored, rows_needed
from nccr.detector.graph.symbols import Symbol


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


@pytest.mark.parametrize("count", [20, 24, 25, 1000])
@pytest.mark.parametrize("own_classes", [(), (2, 0)])
def test_the_graph_gives_the_same_p_values(count, own_classes):
    rng = np.random.default_rng(count)
    shared = np.append(np.sort(rng.normal(size=count - 1).round(1)), np.inf)
    by_class = {index: np.sort(rng.normal(index, size=count)) for index in own_classes}
    calibration = Calibration(shared, 0.1, by_class)
    scores = np.float32([*shared[:-1], *rng.normal(0, 2, 200).round(2), -99, 99, np.inf])
    rows = Scored(scores.astype(float), rng.integers(4, size=len(scores)))
    score, logits = Symbol.rows(scores[:, None]), Symbol.rows(np.eye(4)[rows.classes])

    got = calibration.p_values_in_graph(score, logits, 4).numpy()
    np.testing.assert_array_equal(got, calibration.p_values_of(rows))


def test_rounding_does_not_lift_a_row_over_those_that_it_ties_with():
    calibration = Calibration.of(np.repeat([0.0, 13.8], 50), 0.05)
    assert calibration.p_values(np.array([13.8 + 1e-5, 13.9])).tolist() == [51 / 101, 1 / 101]
