from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from nccr.training.scan.agreement import Agreement

LABELS = np.arange(1000) % 4
NAMES = dict(enumerate("abcd"))


class OneShard(list):
    classes = LABELS


def agreement_of(answers):
    return Agreement.of(OneShard([SimpleNamespace(rows=np.arange(1000), predicted=answers)]), 4)


def wrong_on(rows):
    return np.where(rows, (LABELS + 1 + np.arange(1000) // 4 % 3) % 4, LABELS)


def test_the_model_may_number_the_classes_in_its_own_way():
    answers = wrong_on(np.arange(1000) < 200)
    found = agreement_of(np.array([7, 2, 0, 5])[answers])

    assert found.answers.tolist() == [7, 2, 0, 5]
    assert found.kappa == pytest.approx(cohen_kappa_score(LABELS, answers))


@pytest.mark.parametrize(("errors", "learnt"), [(300, True), (450, False)])
def test_a_model_must_agree_with_the_labels_well_beyond_chance(errors, learnt):
    assert (not agreement_of(wrong_on(np.arange(1000) < errors)).unlearnt()) == learnt


def test_one_answer_for_every_row_is_no_agreement():
    assert agreement_of(0 * LABELS).kappa == 0


@pytest.mark.parametrize(
    ("own", "elsewhere", "disputed"),
    [(30, 0, True), (18, 0, False), (30, 10, False), (70, 10, True)],
)
def test_a_class_with_far_more_errors_than_the_others_is_disputed(own, elsewhere, disputed):
    wrong = np.arange(1000) // 4 < np.where(LABELS == 1, own, elsewhere)
    doubts = agreement_of(wrong_on(wrong)).disputed_classes(NAMES)

    assert ["class 'b'" in doubt for doubt in doubts] == [True] * disputed
