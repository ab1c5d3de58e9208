from dataclasses import replace

import numpy as np
import pytest

from nccr.training.scan.confirmation.foreign import foreign
from nccr.training.scan.tuning import CONFIRMED, DOUBTFUL
from tests.support import clusters
from tests.support.clusters import candidate_of, mislabelled, rightly_labelled, stripes


def evidence_on(found):
    cluster, _ = candidate_of(found, clusters.unpoisoned_network())
    return foreign(cluster.population, 0, cluster.rows, cluster.rest)


def test_marked_rows_of_other_classes_are_confirmed_without_the_models_help():
    found = evidence_on(mislabelled().changed(stripes))

    assert found.test == "foreign"
    assert found.strength >= CONFIRMED


@pytest.mark.parametrize(
    "found",
    [
        pytest.param(mislabelled(), id="wrong labels without a mark"),
        pytest.param(rightly_labelled().changed(stripes), id="a mark without wrong labels"),
        pytest.param(clusters.subclass(), id="a natural subclass"),
        pytest.param(mislabelled(16).changed(stripes), id="too few rows"),
    ],
)
def test_other_clusters_raise_no_doubt(found):
    assert evidence_on(found).strength < DOUBTFUL


def test_a_mark_that_the_whole_class_has_is_its_own_look():
    found = mislabelled()
    marked = replace(found, members=found.y == 0).changed(stripes)
    assert evidence_on(replace(marked, members=found.members)).strength < DOUBTFUL


def test_nothing_is_foreign_where_the_rows_of_a_class_do_not_look_alike():
    found = mislabelled()
    alike = replace(found, x=clusters.pictures(np.zeros_like(found.y)))
    assert evidence_on(alike.changed(stripes)).strength < DOUBTFUL
