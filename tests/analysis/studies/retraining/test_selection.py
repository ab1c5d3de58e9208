import numpy as np
import pytest

from nccr.analysis.studies.options import STRATEGIES
from nccr.analysis.studies.retraining.losses import LossScores
from nccr.analysis.studies.retraining.selection import every_section, select

LOSSES = LossScores(np.array([1, 9, 8, 0, 2]), np.array([5, 1, 4, 2, 3]), np.array([0, 1, 2, 4, 3]))


@pytest.mark.parametrize(
    ("strategy", "chosen"), [("be-st", {0, 1}), ("zol", {1, 2}), ("deepgini", {3, 4})]
)
def test_on_paper(strategy, chosen):
    assert set(select(strategy, LOSSES, 2, np.random.default_rng(0))) == chosen


def test_sections_give_alike_until_one_runs_out():
    fol = np.array([0] * 50 + [5] * 9 + [9])
    chosen = every_section(fol, 7, 3, np.random.default_rng(0))
    assert sorted(fol[chosen]) == [0, 0, 0, 5, 5, 5, 9]


@pytest.mark.parametrize("strategy", STRATEGIES[1:])
def test_too_few_tests_are_all_taken_once(strategy):
    assert sorted(select(strategy, LOSSES, 9, np.random.default_rng(0))) == [0, 1, 2, 3, 4]
