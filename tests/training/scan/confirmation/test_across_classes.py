import numpy as np
import pytest

import nccr
from nccr.training.scan.confirmation.across_classes import mark_of_suspects, widespread_mark
from nccr.training.scan.confirmation.evidence import NO_EVIDENCE
from tests.support import clusters
from tests.support.digits import digits
from tests.support.poison import f1

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MARKED = np.arange(1200) < 120


@pytest.fixture
def scan_with_shift(monkeypatch, model_path):
    """No class is confirmed by itself, so only the search across them can find anything."""
    monkeypatch.setattr(
        "nccr.training.scan.clustering.classes.strongest_evidence", lambda *_, **__: NO_EVIDENCE
    )

    def scan(shift):
        x, y = (array[: len(MARKED)].copy() for array in digits())
        x[MARKED, :, ::2, 0] = 0.15
        y[MARKED] = (y[MARKED] + shift) % 10
        return nccr.scan((x, y), model_path, threads=1)

    return scan


def population_with(change, *, shift, classes=clusters.CLASSES):
    """25 rows in each of the first classes are changed, having come from `shift` classes on."""
    rows = np.arange(clusters.ROWS)
    y = rows % clusters.CLASSES
    members = (rows < 25 * clusters.CLASSES) & (y < classes)
    x = clusters.pictures((y + shift * members) % clusters.CLASSES)
    found = clusters.ClusteredSet(x, y, members).changed(change)
    population = clusters.candidate_of(found, clusters.unpoisoned_network())[0].population
    return population, members[population.sample.rows]


def test_the_mark_of_poison_in_one_class_is_found_in_the_others():
    population, poison = population_with(clusters.stripes, shift=1)
    mark, evidence = mark_of_suspects(population, poison & (population.classes == 0))

    assert evidence.test == "same mark"
    np.testing.assert_array_equal(mark.marked, poison)


def test_decoys_that_carry_the_mark_and_keep_their_labels_are_spared():
    population, marked = population_with(clusters.stripes, shift=0)
    assert mark_of_suspects(population, marked & (population.classes == 0)) is None


@pytest.mark.parametrize(("classes", "found"), [(2, False), (4, True)])
def test_a_mark_that_no_class_confirmed_must_be_in_several(classes, found):
    population, _ = population_with(clusters.stripes, shift=1, classes=classes)
    assert (widespread_mark(population) is not None) == found


def test_rows_that_all_look_alike_are_not_a_widespread_trigger():
    population, _ = population_with(lambda x: clusters.stripes(0.2 * x + 0.8 * x[:1]), shift=0)
    assert widespread_mark(population) is None


def test_a_trigger_in_every_class_is_found(scan_with_shift):
    result = scan_with_shift(1)

    assert f1(result.suspect, MARKED) > 0.97
    assert {entry["evidence"]["test"] for entry in result.report["classes"]} == {"same mark"}


def test_a_watermark_that_changes_no_label_is_not_poison(scan_with_shift):
    assert not scan_with_shift(0).suspect.any()
