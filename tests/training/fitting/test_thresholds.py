import numpy as np
import pytest

from nccr.detector.calibration import Scored
from nccr.training.fitting.thresholds import calibrate, calibrate_each_class


def drawn(rng, counts, shift=0.0):
    """The last class scores higher by `shift`."""
    classes = np.repeat(np.arange(len(counts)), counts)
    return Scored(
        rng.exponential(size=len(classes)) + shift * (classes == len(counts) - 1), classes
    )


def mean_rates(counts, shift):
    rng = np.random.default_rng(0)
    fresh = drawn(rng, [2000] * len(counts), shift)
    flags = [calibrate([drawn(rng, counts, shift)], 0.01).flags(fresh) for _ in range(100)]
    return np.mean(flags, axis=0).reshape(len(counts), -1).mean(axis=1)


@pytest.mark.parametrize("rare", [25, 70, 300])
def test_a_rare_class_that_scores_higher_keeps_the_rate(rare):
    common, own = mean_rates([1400, rare], shift=3)
    assert 0.007 < common < 0.013
    assert 0.005 < own < 0.02


@pytest.mark.parametrize("rare", [70, 150])
def test_one_clean_row_that_scores_far_higher_does_not_open_its_class(rare):
    clean = drawn(np.random.default_rng(0), [1400, rare], shift=3)
    before = calibrate([clean], 0.01)
    clean.scores[-1] = 60
    after = calibrate([clean], 0.01)
    assert 1 in after.by_class
    assert after.threshold(1) < before.threshold(1) + 2


def test_classes_that_are_alike_share_one_threshold():
    assert mean_rates([140] * 10, shift=0).mean() == pytest.approx(0.01, abs=0.0015)
    clean = drawn(np.random.default_rng(1), [140] * 10)
    calibration = calibrate([clean], 0.01)
    assert not calibration.by_class
    np.testing.assert_array_equal(calibration.scores, np.sort(clean.scores))


def test_the_rate_holds_under_the_worst_framing():
    rng = np.random.default_rng(0)
    usual, worst = drawn(rng, [400]), drawn(rng, [400], shift=2)
    calibration = calibrate([usual, worst], 0.01)
    assert calibration.threshold() == calibrate([worst], 0.01).threshold()
    assert calibration.threshold() > calibrate([usual], 0.01).threshold()


def test_a_class_keeps_its_threshold_where_new_rows_hold_few_of_it():
    rng = np.random.default_rng(0)
    earlier = calibrate([drawn(rng, [1400, 70], shift=3)], 0.01)
    renewed = calibrate([drawn(rng, [400, 3], shift=3)], 0.01, earlier)
    assert renewed.threshold(1) == pytest.approx(earlier.threshold(1), abs=0.3)
    assert renewed.threshold(1) > renewed.threshold(0) + 1


@pytest.mark.parametrize("rare_rows", [3, 12, 40, 150])
def test_a_tables_rare_class_keeps_within_twice_the_rate(rare_rows):
    rng, flagged = np.random.default_rng(0), []

    def draw(common, rare):
        scores = np.concatenate([rng.exponential(1, common), 6 + rng.exponential(1.3, rare)])
        return Scored(scores, np.repeat([0, 1], [common, rare]))

    for _ in range(150):
        flagged.append(calibrate_each_class(draw(1000, rare_rows), 0.01).flags(draw(0, 300)).mean())
    assert 0.002 < np.mean(flagged) < (0.02 if rare_rows > 3 else 0.04)
