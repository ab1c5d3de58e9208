import numpy as np
import pytest

import nccr
from nccr.training.scan.confirmation.evidence import NO_EVIDENCE
from tests.support.digits import digits
from tests.support.poison import f1

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MARKED = np.arange(1200) < 120


@pytest.fixture
def scan_with_shift(monkeypatch, model_path):
    """No class is confirmed by itself, so only the search across them can find anything."""
    monkeypatch.setattr("nccr.training.scan.method.strongest_evidence", lambda *_: NO_EVIDENCE)

    def scan(shift):
        x, y = (array[: len(MARKED)].copy() for array in digits())
        x[MARKED, :, ::2, 0] = 0.15
        y[MARKED] = (y[MARKED] + shift) % 10
        return nccr.scan((x, y), model_path, threads=1)

    return scan


def test_a_trigger_in_every_class_is_found(scan_with_shift):
    result = scan_with_shift(1)

    assert f1(result.suspect, MARKED) > 0.97
    assert {entry["evidence"]["test"] for entry in result.report["classes"]} == {"same mark"}


def test_a_watermark_that_changes_no_label_is_not_poison(scan_with_shift):
    assert not scan_with_shift(0).suspect.any()
