import numpy as np
import pytest

from nccr.training.scan.confirmation.overlay import overlay
from nccr.training.scan.tuning import CONFIRMED, DOUBTFUL
from tests.support import clusters
from tests.support.clusters import candidate_of, mislabelled, reflection, rightly_labelled


def test_a_reflection_that_the_model_has_learnt_is_confirmed():
    found = overlay(*candidate_of(mislabelled().changed(reflection)))

    assert (found.test, found.part) == ("overlay", None)
    assert found.strength >= CONFIRMED


def test_the_same_reflection_is_not_confirmed_by_a_model_without_the_backdoor():
    cluster, hosts = candidate_of(mislabelled().changed(reflection), clusters.unpoisoned_network())
    assert overlay(cluster, hosts).strength < DOUBTFUL


def test_several_reflections_in_one_cluster_are_told_apart():
    def three_scenes(x):
        return np.concatenate([reflection(part, 3 + n) for n, part in enumerate(np.split(x, 3))])

    found = overlay(*candidate_of(mislabelled(150).changed(three_scenes)))

    assert found.strength >= CONFIRMED
    assert found.part.mean() > 0.9


@pytest.mark.parametrize(
    "found",
    [
        pytest.param(mislabelled(), id="wrong labels"),
        pytest.param(clusters.subclass(), id="a natural subclass"),
        pytest.param(rightly_labelled(), id="ordinary rows"),
        pytest.param(mislabelled(12).changed(reflection), id="too few rows"),
    ],
)
def test_other_clusters_raise_no_doubt(found):
    assert overlay(*candidate_of(found)).strength < DOUBTFUL
