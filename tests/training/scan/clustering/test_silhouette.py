import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import silhouette_score

from nccr.training.scan.clustering.silhouette import null_silhouette, silhouette, two_means

VALUES = st.lists(st.integers(-1000, 1000), min_size=8, max_size=40, unique=True).map(np.array)


@given(VALUES, st.data())
def test_the_silhouette_is_scikit_learns(values, data):
    upper = np.arange(len(values)) < data.draw(st.integers(2, len(values) - 2))
    assert silhouette(values, upper) == pytest.approx(silhouette_score(values[:, None], upper))


@given(VALUES)
def test_no_other_cut_leaves_less_variance(values):
    def left_by(cut):
        sides = values[values > cut], values[values <= cut]
        return sum(len(side) * side.var() for side in sides)

    assert left_by(two_means(values)) == pytest.approx(min(map(left_by, np.sort(values)[3:-4])))


@pytest.mark.parametrize("rows", [15, 60, 500])
def test_one_cluster_passes_the_null_at_about_its_level(rows):
    draws = np.random.default_rng(1).standard_normal((600, rows))
    scores = np.array([silhouette(draw, draw > two_means(draw)) for draw in draws])

    assert 0.01 < (scores > null_silhouette(rows, 1)).mean() < 0.1
    assert null_silhouette(rows, 1) < null_silhouette(rows, 300)
