from math import exp, log, pi, sqrt

import numpy as np
import pytest
from dnn_tip import surprise as tip

from nccr.analysis.studies.coverage.surprise import (
    DistanceSurprise,
    LikelihoodSurprise,
    SurpriseCoverage,
)


def column(*values):
    return np.array(values, "f")[:, None]


def test_lsa_on_paper():
    # Two traces at -1 and 1 have the variance 2. Scott's factor is 2 ** (-1 / 5).
    width = sqrt(2) * 2**-0.2
    lsa = LikelihoodSurprise(column(-1, 1, 9, 11), np.array([0, 0, 1, 1]))
    between = -log(exp(-1 / (2 * width**2)) / (width * sqrt(2 * pi)))
    assert lsa(column(0, 10), np.array([0, 1])) == pytest.approx([between] * 2)
    assert lsa.floor == pytest.approx(log(width * sqrt(2 * pi)))


def test_dsa_on_paper_is_the_originals():
    dsa = DistanceSurprise(column(0, 4, 10), np.array([0, 0, 1]))
    # From 6 to its neighbour 4, over from 4 to 10. From 6 itself to 10 would give 1/2.
    found = dsa(column(6, 1, 7, 7), np.array([0, 0, 1, 2]))
    np.testing.assert_allclose(found, [2 / 6, 1 / 10, 3 / 6, np.nan], rtol=1e-6)
    assert np.isnan(
        DistanceSurprise(column(0, 1), np.zeros(2, int))(column(3), np.zeros(1, int))
    ).all()


def test_buckets_on_paper():
    buckets = SurpriseCoverage(-1, 4, 4)
    assert buckets.coverage is None
    buckets.add(np.array([-0.5, -0.1, 1.5, 7.1, np.nan]))
    assert (buckets.coverage, buckets.beyond, buckets.mean) == (0.5, 1, pytest.approx(2))


@pytest.mark.filterwarnings("ignore:The version of scipy")
def test_both_agree_with_dnn_tip_on_a_real_networks_activations(opened, train, unseen):
    (known, logits), (new, new_logits) = (opened[0].neurons(x[:300]) for x, _ in (train, unseen))
    # dnn-tip's density needs live neurons, so it gets the first layer's, in two large classes.
    known, new = known[:, : opened[0].widths[0]], new[:40, : opened[0].widths[0]]
    live = known.std(axis=0) > 0.01
    known, new = known[:, live], new[:, live]
    classes, new_classes = logits.argmax(axis=1) % 2, new_logits[:40].argmax(axis=1) % 2
    theirs = tip.MultiModalSA.build_by_class(known.astype(float), classes, lambda a, _: tip.LSA(a))
    lsa, dsa = (
        LikelihoodSurprise(known, classes)(new, new_classes),
        DistanceSurprise(known, classes)(new, new_classes),
    )
    np.testing.assert_allclose(lsa, theirs(new, new_classes), atol=1e-4)
    np.testing.assert_allclose(dsa, tip.DSA(known, classes, 40)(new, new_classes), rtol=1e-4)
    buckets = SurpriseCoverage(0, 2, 50)
    buckets.add(dsa)
    profile = tip.SurpriseCoverageMapper(50, 2).get_coverage_profile(dsa)
    assert buckets.coverage == profile.any(axis=0).mean()


def test_dead_and_twin_neurons_and_tiny_classes_leave_the_density_usable():
    rng = np.random.default_rng(0)
    live = rng.normal(size=(205, 3))
    traces = np.column_stack([live, np.zeros(205), live[:, 0]])
    traces[202:] = traces[202]
    lsa = LikelihoodSurprise(traces, np.array([0] * 201 + [1] + [2] * 3))
    assert lsa.pooled_classes == [1, 2]
    for label, row in ((0, 0), (1, 201), (2, 202), (7, 0)):
        near, far = lsa(traces[row] + np.outer([0.1, 500], [1, 1, 1, 0, 1]), np.full(2, label))
        assert lsa.floor <= near < 10 < far < np.inf


@pytest.mark.parametrize("rows", [1, 5])
def test_a_layer_that_is_dead_altogether_surprises_nobody(rows):
    assert (
        LikelihoodSurprise(np.zeros((rows, 3)), np.zeros(rows, int))(np.ones((1, 3)), np.zeros(1))
        == 0
    )
