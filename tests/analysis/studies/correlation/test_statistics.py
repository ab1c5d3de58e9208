from math import atanh, sqrt, tanh

import numpy as np
import pytest

from nccr.analysis.studies.correlation.statistics import (
    METHODS,
    across,
    coefficients,
    guilford,
    lead_interval,
    within,
)

# One swap in five: 9 of 10 pairs agree, and the squared differences of ranks come to 2.
SWAPPED = np.array([[1, 2, 3, 4, 5], [1, 2, 3, 5, 4], [7] * 5], float).T


@pytest.mark.parametrize(("method", "value"), [*zip(METHODS, [0.8, 0.9, 0.9], strict=True)])
def test_on_paper_and_a_constant_has_no_correlation(method, value):
    pair, constant, _ = across(method, "abc", SWAPPED)
    assert pair["coefficient"] == pytest.approx(value) == coefficients(method, SWAPPED)[0, 1]
    assert (constant["coefficient"], constant["p_corrected"]) == (None, None)
    assert np.isnan(coefficients(method, SWAPPED)[0, 2])


def test_p_values_and_intervals_on_paper():
    values = np.column_stack([SWAPPED[:, :2], -SWAPPED[:, 0]])
    swapped, reversed_, _ = across("kendall", "abc", values)
    # Of 120 orders, 5 have at most one swap. Three tests cost 3 * (1 + 1/2 + 1/3) over the rank.
    assert (swapped["p"], reversed_["p"]) == pytest.approx((10 / 120, 2 / 120))
    assert reversed_["p_corrected"] == pytest.approx(5.5 * 2 / 120)
    assert swapped["p_corrected"] == pytest.approx(5.5 / 3 * 10 / 120)
    assert swapped["low"] == pytest.approx(tanh(atanh(0.8) - 1.96 * sqrt(0.437)))
    assert reversed_["low"] == pytest.approx(-1)
    assert reversed_["high"] > -0.7


@pytest.mark.parametrize("method", METHODS)
def test_unrelated_measures_are_rarely_called_related(method):
    values = np.random.default_rng(0).normal(size=(20, 25))
    records = across(method, [*map(str, range(25))], values)
    assert sum(record["p"] < 0.05 for record in records) > 5
    assert not any(record["p_corrected"] < 0.05 for record in records)
    assert 0.92 < np.mean([record["low"] <= 0 <= record["high"] for record in records]) < 0.99
    wanted = coefficients(method, values.round())[np.triu_indices(25, 1)]
    tied = across(method, [*map(str, range(25))], values.round())
    assert [record["coefficient"] for record in tied] == pytest.approx(wanted)


def test_nested_suites_count_once_for_each_model():
    (pair,) = within("kendall", "ab", np.stack([SWAPPED[:, :2]] * 5 + [SWAPPED[:, [0, 0]]]))
    assert (pair["models"], pair["p"]) == (6, pytest.approx(2 / 2**6))
    assert pair["low"] < pair["coefficient"] == pytest.approx(5 / 6)


def test_a_lead_is_clear_only_over_a_worse_predictor():
    rng = np.random.default_rng(0)
    target, noise, other = rng.normal(size=(3, 30))
    assert lead_interval(-target + 0.2 * noise, other, target, rng)[0] > 0
    low, high = lead_interval(target + noise, target + other, target, rng)
    assert low < 0 < high


def test_guilfords_labels():
    labels = [guilford(value) for value in (0.1, -0.2, 0.69, 0.7, -0.95)]
    assert labels == ["slight", "low", "moderate", "high", "very high"]
