import numpy as np
import pytest

from nccr.analysis.backdoors.audit.null import standing, standings
from nccr.analysis.backdoors.audit.thresholds import PICTURES, SOUND


def clean_eases(null, classes, seed, spread=1):
    rng = np.random.default_rng(seed)
    drawn = rng.multivariate_normal(
        [0] * len(null.searches), null.covariance(null.searches), classes
    )
    return {i: dict(zip(null.searches, spread * row, strict=True)) for i, row in enumerate(drawn)}


def accused(eases, null=PICTURES):
    threshold = null.threshold_for(len(eases))
    found = standings(eases, null, threshold)
    return [index for index, each in found.items() if each.score >= threshold]


@pytest.mark.parametrize(("classes", "spread"), [(2, 1), (10, 1), (10, 0.4), (43, 2)])
@pytest.mark.parametrize("null", [PICTURES, SOUND])
def test_classes_that_follow_the_null_are_seldom_accused(null, classes, spread):
    models = [clean_eases(null, classes, seed, spread) for seed in range(400 // classes + 15)]
    assert np.mean([bool(accused(eases, null)) for eases in models]) < 0.2


@pytest.mark.parametrize("search", PICTURES.searches)
def test_a_rise_in_any_one_search_is_found(search):
    eases = clean_eases(PICTURES, 10, 0)
    eases[4][search] += 2.5
    assert accused(eases) == [4]


def test_a_rise_in_all_searches_counts_for_less_than_in_one():
    """That is how a clean model's easy class looks."""
    scores = []
    for searches in (["margin", "patch", "pattern"], ["pattern"]):
        eases = {i: dict.fromkeys(PICTURES.searches, 0.0) for i in range(10)}
        for name in searches:
            eases[0][name] = 3 * PICTURES.deviations[PICTURES.searches.index(name)]
        scores.append(standing(eases, 0, eases, PICTURES).score)
    assert scores[0] < scores[1]


def test_a_second_target_is_not_hidden_by_the_first():
    eases = clean_eases(PICTURES, 10, 1)
    eases[2]["patch"] += 6
    eases[7]["pattern"] += 1.5
    assert standing(eases, 7, eases, PICTURES).score < PICTURES.threshold
    assert accused(eases) == [2, 7]


def test_a_class_that_a_search_cannot_reach_is_not_accused_and_hides_no_target():
    eases = clean_eases(PICTURES, 10, 2)
    eases[0]["margin"] -= 8
    assert accused(eases) == []
    eases[5]["pattern"] += 2
    assert accused(eases) == [5]
