import re
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.calibration import rows_needed
from nccr.training.fitting.split import split_rows


def test_no_row_or_copy_of_one_is_in_two_parts():
    digests = np.tile(np.arange(500), 2)
    parts = astuple(split_rows(digests, 0.01, np.random.default_rng(0)))
    assert sorted(digests[np.concatenate(parts)]) == list(range(500))


@given(st.integers(100, 2800))
def test_both_remedies_for_too_few_rows_work(count):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=f"too few rows.*has {count}") as refusal:
        split_rows(np.arange(count), 0.001, rng)
    rows, fpr = re.search(r"at least (\d+).*--fpr ([\d.]+)", str(refusal.value)).groups()
    assert len(split_rows(np.arange(int(rows)), 0.001, rng).calibration) >= rows_needed(0.001)
    assert len(split_rows(np.arange(count), float(fpr), rng).calibration) >= rows_needed(float(fpr))
