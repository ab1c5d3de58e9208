import numpy as np
import pytest

import nccr
from nccr import InputError
from nccr.detector.detector import bundle_of
from nccr.toolkit.data.dataset import digests
from nccr.training.fitting.recalibrate import recalibrate
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits, network, plain_pgd

FRESH, SEEN = digits()[0][UNSEEN_ROWS], digits()[0][FIT_ROWS]


def test_the_new_rate_holds_on_other_rows_and_old_figures_go(golden):
    detector = recalibrate(golden, FRESH[:200], 0.25)
    assert (golden.fpr, detector.fpr) == (0.05, 0.25)
    assert detector.check(FRESH[200:]).flagged.mean() == pytest.approx(0.25, abs=0.1)
    assert "attacks" not in detector.report


def test_rows_that_trained_the_heads_are_left_out(golden):
    rows = recalibrate(golden, np.concatenate([SEEN, SEEN])).report["rows"]
    assert rows == {"given": 1800, "calibration": 450, "trained_the_heads": 450}
    trained = SEEN[np.isin(digests(SEEN), bundle_of(golden).trained_on)]
    with pytest.raises(InputError, match="has 0 besides 450 that trained the heads"):
        recalibrate(golden, trained)


def test_data_that_would_blind_the_detector(golden, golden_rows):
    with pytest.raises(InputError, match=r"run from 0.8 to 1, and the fitted data's from 0 to 1"):
        recalibrate(golden, 0.8 + 0.2 * FRESH)
    attacks = golden_rows["x"][np.isin(golden_rows["reason"], ["adversarial", "atypical"])]
    tainted = np.concatenate([FRESH[:70], attacks[:24]])
    blind = recalibrate(golden, tainted, keep_outliers=True)
    assert "If they hold attacks" in blind.report["warnings"][-1]
    assert recalibrate(blind, FRESH).report["warnings"] == golden.report["warnings"]


def test_a_few_attacks_are_named_and_do_not_set_the_threshold(fitted):
    attacks = plain_pgd(network(), FRESH[-60:], digits()[1][-60:], 0.3)
    # Half way from a digit to an attack on it, and so on, until the classes all but tie.
    own = fitted.check(FRESH[-60:]).prediction
    fooled = np.flatnonzero(fitted.check(attacks).prediction != own)[:4]
    near, far = FRESH[-60:][fooled], attacks[fooled]
    for _ in range(16):
        crossed = fitted.check(middle := (near + far) / 2).prediction != own[fooled]
        near[~crossed], far[crossed] = middle[~crossed], middle[crossed]
    traffic = np.concatenate([FRESH[:270], far, 255 * FRESH[:1]])
    with pytest.warns(UserWarning, match="did not set the threshold.*270, 271, 272, 273, 274"):
        resistant = recalibrate(fitted, traffic, 0.02)
    clean, trusting = (
        recalibrate(fitted, rows, 0.02, keep_outliers=True) for rows in (FRESH[:270], traffic)
    )
    wanted, kept, lost = (d.check(attacks).flagged.sum() for d in (clean, resistant, trusting))

    assert len(resistant.report["outliers"]) <= 8
    assert kept >= wanted > lost + 10
    assert any("catches fewer of fit's attacks" in w for w in trusting.report["warnings"])


def test_the_bundle_knows_what_a_threshold_catches(fitted, tmp_path):
    fitted.save(tmp_path / "bundle")
    detection = recalibrate(nccr.load(tmp_path / "bundle"), FRESH, 0.005).report["detection"]
    at_fit = {a["name"]: a["caught"] for a in fitted.report["attacks"] if a["caught"]["rows"]}

    assert {each["name"]: each["before"] for each in detection} == at_fit
    assert sum(each["caught"]["count"] - each["before"]["count"] for each in detection) < 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_warnings_about_the_heads_outlive_the_threshold(model_path):
    weak = nccr.fit(model_path, SEEN[:200], 0.05, seed=0)
    heads, threshold = weak.report["warnings"]
    assert "Run nccr calibrate" in threshold
    assert recalibrate(weak, FRESH).report["warnings"] == [heads]


def test_too_few_rows(golden):
    with pytest.raises(InputError, match="at least 1000 distinct rows, and the data has 397"):
        recalibrate(golden, FRESH, 0.001)
