import numpy as np
import pytest

import nccr
from nccr import InputError
from nccr.detector.detector import bundle_of
from nccr.training.data.dataset import digests
from nccr.training.fitting.recalibrate import recalibrate
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits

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


def test_data_that_would_blind_the_detector(golden, adversarial):
    with pytest.raises(InputError, match=r"run from 0.4 to 1, and the fitted data's from 0 to 1"):
        recalibrate(golden, 0.4 + 0.6 * FRESH)
    with pytest.raises(InputError, match="out of the fitted range"):
        recalibrate(golden, np.concatenate([FRESH, FRESH[:40] * 255]))
    tainted = recalibrate(golden, np.concatenate([FRESH[:70], adversarial[:24]]))
    assert "If they hold attacks" in tainted.report["warnings"][-1]
    assert recalibrate(tainted, FRESH).report["warnings"] == golden.report["warnings"]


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
