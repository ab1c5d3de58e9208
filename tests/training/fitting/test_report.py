import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.calibration import Calibration
from nccr.detector.detector import bundle_of, probe_of
from nccr.training.fitting import report
from nccr.training.fitting.attack_results import AttackResult
from nccr.training.fitting.report import Judge, class_warnings, weakness


def attack(name, caught, auroc, rows=100):
    return {
        "name": name,
        "tried": 100,
        "caught": report.share(np.arange(rows) < caught),
        "auroc": auroc,
    }


def test_the_interval_of_no_hits_by_hand():
    assert report.share(np.zeros(100, bool))["interval"] == pytest.approx([0, 1 - 0.025**0.01])


def test_the_thresholds_interval_covers_the_true_rate():
    rng = np.random.default_rng(0)
    draws = [Calibration.of(rng.random(300).tolist(), 0.02) for _ in range(1000)]
    low, high = report.threshold_report(draws[0])["interval"]
    rates = np.array([1 - draw.scores[-draw.rank] for draw in draws])
    assert np.mean((low < rates) & (rates < high)) == pytest.approx(0.95, abs=0.02)


def test_a_model_that_pgd_cannot_fool_is_a_warning():
    weak, strong = attack("PGD 1/255", 12, 0.99, rows=12), attack("PGD 8/255", 90, 0.99, rows=90)
    assert "at most 12% of rows" in report.detection_warnings([weak], 0.01)[0]
    assert not report.detection_warnings([weak, strong], 0.01)


def test_detection_near_chance_is_a_warning():
    attacks = [attack("good", 90, 0.99), attack("blind", 2, 0.8), attack("coin", 20, 0.55)]
    (warning,) = report.detection_warnings(attacks, 0.01)
    assert "near chance for blind, coin." in warning
    assert not report.detection_warnings(attacks[:1], 0.01)
    assert "Too few attacks" in report.detection_warnings([attack("rare", 2, 1, rows=2)], 0.01)[0]


def test_a_handful_of_rows_give_no_share_or_auroc(golden, clean, adversarial):
    bundle, read = bundle_of(golden), probe_of(golden).read
    judge = Judge(bundle.scorer, bundle.calibration)
    few, enough = (
        judge.attack(
            AttackResult("PGD", "PGD", rows, read(Batch(adversarial[np.arange(rows) % 5]))),
            read(Batch(clean)),
        )
        for rows in (1, 20)
    )
    assert (few["caught"]["count"], few["caught"]["rate"], few["auroc"]) == (1, None, None)
    assert (enough["caught"]["rate"], enough["auroc"]) == (1, 1)


def test_the_worst_class_is_named(golden, clean, adversarial):
    bundle, rows = bundle_of(golden), np.concatenate([clean[:30], adversarial[:5]])
    judge, classes = Judge(bundle.scorer, bundle.calibration), np.repeat([0, 1], [25, 10])
    worst = judge.worst_class(probe_of(golden).read(Batch(rows)), classes, ["honest", "fraud"])
    assert (worst["name"], worst["count"], worst["rows"]) == ("fraud", 5, 10)
    assert "5 of the 10 held-out rows of class 'fraud'" in class_warnings(worst, 0.05)[0]


def test_a_bundle_that_catches_under_half_of_its_own_attacks_is_called_weak():
    def attacks(*counts):
        return [{"caught": {"count": count, "rows": rows}} for count, rows in counts]

    assert "detects little: it caught 40%" in weakness(attacks((30, 100), (10, 20), (5, 5)))
    assert weakness(attacks((30, 100), (16, 20), (0, 5))) is None
