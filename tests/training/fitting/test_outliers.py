import numpy as np
import pytest

from nccr.detector.calibration import Calibration, Scored
from nccr.training.fitting.outliers import find_outliers


def found(added, shift=0.0, spread=1.0):
    """The share of clean rows, and of the added ones, that are taken for outliers."""
    rng, shares = np.random.default_rng(0), []
    for _ in range(100):
        earlier = Calibration.of(rng.exponential(size=500).tolist(), 0.01)
        scores = np.append(shift + spread * rng.exponential(size=270), added)
        outliers = find_outliers(Scored(scores, np.zeros(len(scores), int)), earlier)
        shares.append([outliers[:270].mean(), outliers[270:].sum() / max(len(added), 1)])
    return np.mean(shares, axis=0)


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (2, 1), (0, 2)])
def test_clean_and_drifted_rows_are_kept(shift, spread):
    assert found([], shift, spread)[0] < 0.003


@pytest.mark.parametrize("count", [1, 4, 25])
def test_rows_far_beyond_the_tail_are_found(count):
    clean, added = found(np.linspace(11, 20, count))
    assert added > 0.97
    assert clean < 0.012
