import numpy as np
import pytest

from nccr.toolkit.data.labels import own_labels
from nccr.training.scan.findings import ClassFinding, Findings
from nccr.training.scan.verdict import verdict_of


def word_for(rows, *, status="no split", suspects=0, unreadable=0):
    """For a set whose first class has 25 of the rows, and this status."""
    labels, scores = own_labels((np.arange(rows) >= 25).astype(int), rows), np.zeros(rows)
    scores[:suspects], scores[rows - unreadable :] = 0.9, np.nan
    findings = Findings(scores, {0: ClassFinding(status), 1: ClassFinding("natural split")})
    return verdict_of(findings, labels).word


@pytest.mark.parametrize(
    ("rows", "state", "word"),
    [
        (1000, {}, "no evidence"),
        (1000, {"status": "doubtful"}, "inconclusive"),
        (1000, {"status": "poisoned", "suspects": 20, "unreadable": 500}, "poisoned"),
        (300, {"status": "too small"}, "no evidence"),
        (200, {"status": "too small"}, "inconclusive"),
        (1000, {"unreadable": 29}, "no evidence"),
        (1000, {"unreadable": 30}, "inconclusive"),
        (10_000, {"unreadable": 99}, "no evidence"),
        (10_000, {"unreadable": 100}, "inconclusive"),
    ],
)
def test_a_set_is_cleared_only_without_doubts_and_with_few_rows_unjudged(rows, state, word):
    assert word_for(rows, **state) == word
