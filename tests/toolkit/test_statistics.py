import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from nccr.toolkit.statistics import auroc, auroc_report

SCORES = st.lists(st.integers(0, 6), min_size=1, max_size=20)


@given(SCORES, SCORES)
def test_the_area_is_scikit_learns_and_lies_in_its_interval(clean, attacked):
    found = auroc_report(np.array(clean), np.array(attacked))
    truth = [0] * len(clean) + [1] * len(attacked)
    assert found["value"] == pytest.approx(roc_auc_score(truth, clean + attacked))
    assert 0 <= found["interval"][0] <= found["value"] <= found["interval"][1] <= 1


@pytest.mark.parametrize("shift", [0, 1.5, 3.5])
def test_the_interval_covers_the_true_area(shift):
    rng, truth = np.random.default_rng(0), norm.cdf(shift / 2**0.5)
    found = [auroc_report(rng.normal(size=300), rng.normal(shift, size=30)) for _ in range(300)]
    low, high = np.transpose([each["interval"] for each in found])
    assert ((low <= truth) & (truth <= high)).mean() > 0.92
    assert (high - low).mean() < 0.25


def test_a_few_perfect_rows_are_no_proof():
    assert auroc_report(np.zeros(1000), np.ones(3))["interval"][0] < 0.8


def test_rows_out_of_range_and_no_rows():
    assert auroc(np.array([0, np.inf]), np.array([np.inf])) == 0.75
    assert auroc_report(np.zeros(5), np.zeros(0)) is None
