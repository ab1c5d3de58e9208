import numpy as np
import pytest

import nccr
from nccr.analysis.evaluation.evaluate import evaluate
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.detector.detector import bundle_of
from tests.support.digits import MODEL_ROWS, UNSEEN_ROWS, digits
from tests.support.graphs import CPU
from tests.support.reviews import quarantined

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def striped(x):
    return np.where(np.arange(8) % 2 == 1, x / 2, x)


def speckled(x):
    return (x + np.random.default_rng(0).choice([-0.08, 0.08], x.shape)).clip(0, 1).astype("f")


def test_the_marks_teach_the_heads_and_leave_the_threshold_alone(
    fitted, model_path, data_path, tmp_path
):
    x, unseen = digits()[0][MODEL_ROWS], digits()[0][UNSEEN_ROWS]
    quarantined(tmp_path / "marked-attack", striped(x[:150]))
    quarantined(tmp_path / "marked-harmless", speckled(x[150:400]))
    quarantined(tmp_path / "marked-harmless", 255 * x[:2])
    quarantined(tmp_path, x[400:])
    taught = nccr.fit(model_path, data_path, fpr=0.05, seed=0, reviewed=tmp_path)

    def flagged(rows):
        return [each.check(rows).flagged.mean() for each in (fitted, taught)]

    before, after = flagged(striped(unseen))
    assert after > before + 0.3
    before, after = flagged(speckled(unseen))
    assert after < before
    assert [taught.report["reviewed"][mark]["rows"] for mark in ("attack", "harmless")] == [
        150,
        250,
    ]
    assert any("2 rows of marked-harmless are out of" in each for each in taught.report["warnings"])
    assert np.array_equal(bundle_of(taught).calibrated_on, bundle_of(fitted).calibrated_on)

    options = EvaluateOptions(attacks="none", samples={"met": striped(x[100:180])})
    found = evaluate(taught, unseen, options, CPU)
    assert found.outcomes[0].tried == 30
    assert "met: 50 rows were left out, because the bundle learnt from them." in found.notes


def test_a_quarantine_without_marks_is_refused(model_path, data_path, adversarial, tmp_path):
    quarantined(tmp_path, adversarial)
    with pytest.raises(nccr.InputError, match="mark some with nccr review"):
        nccr.fit(model_path, data_path, reviewed=tmp_path)
