import re
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nccr import InputError
from nccr.detector.calibration import rows_needed
from nccr.training.fitting.split import most_rows, split_rows


def test_no_row_is_in_two_parts():
    assert sorted(np.concatenate(astuple(split_rows(500, 0.01)))) == list(range(500))


def test_more_rows_than_the_most_are_not_used():
    sizes = (list(map(len, astuple(split_rows(n * most_rows(0.01), 0.01)))) for n in (1, 10))
    assert next(sizes) == next(sizes)


@given(st.integers(100, 2800))
def test_both_remedies_for_too_few_rows_work(count):
    with pytest.raises(InputError, match=f"too few rows.*has {count}") as refusal:
        split_rows(count, 0.001)
    rows, fpr = re.search(r"at least (\d+).*--fpr ([\d.]+)", str(refusal.value)).groups()
    assert len(split_rows(int(rows), 0.001).calibration) >= rows_needed(0.001)
    assert len(split_rows(count, float(fpr)).calibration) >= rows_needed(float(fpr))
