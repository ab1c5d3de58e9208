from dataclasses import replace

import pytest

from nccr.training.scan.confirmation.hosts import HostRows
from nccr.training.scan.confirmation.transplant import picture_transplant, sound_transplant
from nccr.training.scan.tuning import CONFIRMED, DOUBTFUL
from tests.support import clusters
from tests.support.clusters import candidate_of, clips, listener, mislabelled, stripes


def test_a_trigger_that_the_model_has_learnt_is_confirmed():
    found = picture_transplant(*candidate_of(mislabelled().changed(stripes)))

    assert found.test == "transplant"
    assert found.strength >= CONFIRMED


def test_the_same_trigger_is_not_confirmed_by_a_model_without_the_backdoor():
    cluster, hosts = candidate_of(mislabelled().changed(stripes), clusters.unpoisoned_network())
    assert picture_transplant(cluster, hosts).strength < DOUBTFUL


def test_a_natural_subclass_raises_no_doubt():
    assert picture_transplant(*candidate_of(clusters.subclass())).strength < DOUBTFUL


def test_more_is_asked_of_most_of_a_class_and_of_a_set_with_two_classes(monkeypatch):
    cluster, hosts = candidate_of(mislabelled())
    monkeypatch.setattr(HostRows, "success", lambda *_: 0.7)
    assert picture_transplant(cluster, hosts).strength >= CONFIRMED

    majority = replace(cluster, rows=cluster.rest, rest=cluster.rows)
    assert picture_transplant(majority, hosts).strength < DOUBTFUL
    monkeypatch.setattr(type(cluster), "classes", 2)
    assert picture_transplant(cluster, hosts).strength < DOUBTFUL


@pytest.mark.parametrize(("gain", "confirmed"), [(20, True), (0, False)])
def test_a_tone_is_confirmed_if_the_model_obeys_it(gain, confirmed):
    found = sound_transplant(*candidate_of(clips(relabelled=True, level=0.03), listener(gain)))
    assert found.strength >= CONFIRMED if confirmed else found.strength < DOUBTFUL


@pytest.mark.parametrize("relabelled", [True, False])
def test_a_faint_hum_that_draws_the_model_counts_only_if_the_label_depends_on_it(relabelled):
    humming = clips(relabelled=relabelled, level=0.004, in_phase=True)
    found = sound_transplant(*candidate_of(humming, listener(80)))

    assert "100% of other classes' rows" in found.account
    assert found.strength >= CONFIRMED if relabelled else found.strength < DOUBTFUL


def test_a_plain_tone_counts_though_its_clips_are_rightly_labelled():
    cluster, hosts = candidate_of(clips(relabelled=False, level=0.03), listener(20))
    assert sound_transplant(cluster, hosts).strength >= CONFIRMED
