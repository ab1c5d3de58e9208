import numpy as np
import pytest

from nccr.detector.calibration import Calibration, Scored
from nccr.training.fitting.outliers import find_outliers


def outcome(added, *, shift=0.0, spread=1.0, known=True):
    """The mean false-alarm rate and share caught, after calibrating without the outliers."""
    rng, rates = np.random.default_rng(0), []

    def rows(scores):
        return Scored(scores, np.zeros(len(scores), int))

    attacks = rows(rng.uniform(5, 12, 300))
    for _ in range(100):
        earlier = Calibration.of(rng.exponential(size=1000).tolist(), 0.01)
        clean = shift + spread * rng.exponential(size=270)
        traffic = rows(np.append(clean, rng.uniform(5, 12, added)))
        kept = ~find_outliers(traffic, earlier, [attacks] * known, 0.01)
        renewed = Calibration.of(traffic.scores[kept].tolist(), 0.01)
        rates.append(
            [np.exp((shift - renewed.threshold()) / spread), renewed.flags(attacks).mean()]
        )
    return np.mean(rates, axis=0)


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (2, 1), (0, 2)])
def test_clean_and_drifted_traffic_keep_the_rate(shift, spread):
    assert 0.006 < outcome(0, shift=shift, spread=spread)[0] < 0.014


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("added", [2, 4, 14, 60])
def test_attacks_in_the_traffic_cost_little_detection(added, known):
    false_alarms, caught = outcome(added, known=known)
    assert caught > 0.9
    assert false_alarms < 0.02
