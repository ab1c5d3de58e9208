import numpy as np
import pytest

from nccr.detector.preprocessing.options import Preprocessing
from nccr.toolkit.data.labels import map_labels
from nccr.toolkit.data.preprocessing_search import choose_preprocessing
from tests.support.data import opened

RNG = np.random.default_rng(0)
GREYS = RNG.integers(256, size=150, dtype=np.uint8)
LABELS = (GREYS + RNG.normal(0, 30, len(GREYS)) > 128).astype(int)


def chosen(side, boundary, **asked):
    """For a model that says 1 where a picture's mean is above `boundary`."""
    x = np.broadcast_to(GREYS[:, None, None, None], (len(GREYS), side, side, 3))
    data, labels = opened(x, (3, side, side), **asked), map_labels(LABELS, len(x), 2, ())

    def logits_of(batch):
        return np.outer(batch.x.mean(axis=(1, 2, 3)) - boundary, [-1, 1])

    return choose_preprocessing(data, Preprocessing(**asked), labels, np.arange(len(x)), logits_of)


def test_levels_that_the_model_needs_are_taken():
    data = chosen(8, boundary=128)
    assert data.preprocessing.to_json() == {"scale": 255}
    assert "so that was used" in data.cautions[0]


@pytest.mark.parametrize(
    ("side", "asked", "warned"), [(8, {}, False), (128, {}, True), (128, {"scale": 1}, False)]
)
def test_0_to_1_is_called_a_guess_only_for_photographs(side, asked, warned):
    data = chosen(side, boundary=0.5, **asked)
    assert data.preprocessing.to_json() == asked
    assert any("Nothing said" in caution for caution in data.cautions) == warned


def test_the_model_is_not_run_where_its_answers_could_change_nothing():
    x = np.zeros((30, 8, 8, 3), np.uint8)
    data, no_labels = opened(x, (3, 8, 8)), map_labels(None, len(x), 2, ())
    data = choose_preprocessing(data, Preprocessing(), no_labels, np.arange(len(x)), pytest.fail)
    assert (data.preprocessing.to_json(), data.notes, data.cautions) == ({}, [], [])
