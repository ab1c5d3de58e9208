from math import log

import numpy as np
import pytest

from nccr.analysis.studies.robustness.defence import defence_measures


def test_on_paper():
    before, after = (np.array(p) for p in ([0.9, 0.8, 0.1, 0.2], [0.7, 0.3, 0.6, 0.9]))
    logits = (np.log(np.column_stack([p, 1 - p])) for p in (before, after))
    first = 0.9 * log(0.9 / 0.8) + 0.1 * log(0.1 / 0.2)
    second = 0.7 * log(0.7 / 0.8) + 0.3 * log(0.3 / 0.2)
    assert defence_measures(*logits, np.zeros(4, int)) == pytest.approx(
        {"CAV": 0.25, "CRR": 0.5, "CSR": 0.25, "CCV": 0.2, "COS": (first + second) / 2}
    )
