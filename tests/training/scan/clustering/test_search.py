"""The search in one class, with a stand-in for the tests that knows which rows are poison."""

from dataclasses import replace

import numpy as np
import pytest

from nccr.training.scan.clustering.search import ClassSearch
from nccr.training.scan.confirmation.evidence import PoisonEvidence
from nccr.training.scan.findings import SUSPECT
from tests.support import clusters
from tests.support.clusters import candidate_of, mislabelled, stripes
from tests.support.poison import f1


def search(found, strength_of, test="foreign"):
    """The class's status, and a mask of the set's suspects. `strength_of` takes row numbers."""
    population = candidate_of(found, clusters.unpoisoned_network())[0].population
    rows = population.sample[population.classes == 0]

    def evidence(cluster, _):
        return PoisonEvidence(test, strength_of(cluster.rows), "")

    finding, score = ClassSearch(0, rows, None, population, evidence).judge(clusters.CLASSES)
    return finding.status, np.isin(np.arange(len(found.y)), rows.rows[score(rows) > SUSPECT])


@pytest.mark.parametrize(
    ("strength", "status"), [(1, "poisoned"), (0.9, "doubtful"), (0.85, "natural split")]
)
def test_only_a_confirmed_cluster_gives_suspects(strength, status):
    found = mislabelled().changed(stripes)
    given, suspects = search(found, lambda rows: strength * found.members[rows].all())

    assert given == status
    np.testing.assert_array_equal(suspects, found.members & (status == "poisoned"))


def test_a_class_that_is_one_cluster_is_never_put_to_the_tests():
    status, suspects = search(clusters.rightly_labelled(), lambda rows: 2)
    assert (status, suspects.sum()) == ("no split", 0)


def test_poison_may_outnumber_its_class():
    found = mislabelled(300).changed(stripes)
    _, suspects = search(found, lambda rows: float(found.members[rows].mean() > 0.9))

    assert f1(suspects, found.members) > 0.99


@pytest.mark.parametrize(
    ("test", "second", "taken"),
    [
        ("foreign", 0.9, True),
        ("foreign", 0.85, False),
        ("transplant", 1.4, True),
        ("transplant", 1.1, False),
    ],
)
def test_a_further_cluster_needs_only_a_doubt_unless_it_is_a_weaker_transplant(test, second, taken):
    found = mislabelled(120)
    first = found.members & (np.cumsum(found.members) <= 60)
    other = found.members & ~first
    found = replace(found, members=first).changed(stripes)
    found = replace(found, members=other).changed(
        lambda x: stripes(x.swapaxes(2, 3)).swapaxes(2, 3)
    )
    _, suspects = search(
        found, lambda rows: 1.5 * first[rows].all() + second * other[rows].all(), test
    )

    np.testing.assert_array_equal(suspects, first | (other & taken))
