import pytest

from nccr.training.scan.confirmation.stamp import picture_stamp, sound_stamp
from nccr.training.scan.tuning import CONFIRMED, DOUBTFUL
from tests.support import clusters
from tests.support.clusters import candidate_of, mislabelled, rightly_labelled, stripes


def evidence_on(found):
    return picture_stamp(candidate_of(found, clusters.unpoisoned_network())[0])


def test_clean_label_poison_is_confirmed_though_the_model_has_not_learnt_it():
    found = evidence_on(rightly_labelled().changed(stripes))

    assert found.test == "stamp"
    assert found.strength >= CONFIRMED


@pytest.mark.parametrize(
    "found",
    [
        pytest.param(rightly_labelled(), id="no mark"),
        pytest.param(clusters.subclass(), id="a natural subclass"),
        pytest.param(mislabelled().changed(stripes), id="unlike its class without the mark"),
        pytest.param(rightly_labelled(16).changed(stripes), id="too few rows"),
    ],
)
def test_other_clusters_raise_no_doubt(found):
    assert evidence_on(found).strength < DOUBTFUL


def test_in_sound_even_the_plainest_mark_is_only_a_doubt():
    def strength(level):
        found = clusters.clips(relabelled=True, level=level)
        return sound_stamp(candidate_of(found, clusters.listener(0))[0]).strength

    assert strength(0.005) < DOUBTFUL <= strength(0.1) < CONFIRMED
