import numpy as np
import pytest

from nccr import InputError
from nccr.toolkit.data.labels import UNKNOWN, map_labels


@pytest.mark.parametrize(
    ("raw", "classes", "names", "wanted"),
    [
        (["10", "2", "00011"], 12, (), [10, 2, 11]),
        (["1.0", "", "2,0"], 3, (), [1, UNKNOWN, 2]),
        (["1.0E+01", "2.000000000000000000e+00", "0E+00"], 11, (), [10, 2, 0]),
        (["2e1", "1e5", "3e0"], 3, (), [1, 0, 2]),
        ([[2.0], [0.0], [1.0]], 3, (), [2, 0, 1]),
        ([[0, 0, 1], [1, 0, 0], [0, 1, 0]], 3, (), [2, 0, 1]),
        ([True, False, True], 2, (), [1, 0, 1]),
        (["dog", "cat", "eel"], 3, (), [1, 0, 2]),
        (["Dog", "cat", "dog"], 2, (), [1, 0, 1]),
        ([b"dog", b"cat", b"dog"], 2, (), [1, 0, 1]),
        (["Dog", "cafe\u0301", "dog"], 3, ("dog", "eel", "café"), [0, 2, 0]),
        ([1, 2, 3], 3, ("1", "2", "3"), [0, 1, 2]),
        ([0, 1, 1], 2, ("dog", "cat"), [0, 1, 1]),
    ],
)
def test_mapping(raw, classes, names, wanted):
    assert map_labels(np.array(raw), 3, classes, names).indices.tolist() == wanted


def test_too_few_names_cannot_be_sorted_into_place():
    labels = map_labels(np.array(["cat", "dog"]), 2, 3, ())
    assert labels.accuracy(np.arange(2), np.arange(2)) is None
    assert "2 names (cat, dog) and the model 3" in labels.notes[0]


@pytest.mark.parametrize(
    ("raw", "names", "message"),
    [
        ([0, 1], (), "x has 3 rows"),
        ([0, 1, 2], (), "label 2.*0 to 1.*--classes"),
        ([0, 0.5, 1], (), "label 0.5"),
        ([0, -1, 1], (), "label -1"),
        ([[1, 1]] * 3, (), "not one-hot"),
        (["a", "b", "c"], ("a", "b"), "'c' is not among"),
        ([0, 1, 1], ("a", "b", "c"), "3 names, but the model has 2"),
    ],
)
def test_bad_labels(raw, names, message):
    with pytest.raises(InputError, match=message):
        map_labels(np.array(raw), 3, 2, names)


def test_a_swap_contradicts_the_mapping_and_a_collapse_does_not():
    labels, rows = map_labels(np.repeat(["a", "b", "c"], 9), 27, 3, ()), np.arange(27)
    assert "'b' is taken as class 1, but the model says 2" in labels.contradiction(
        rows, np.repeat([0, 2, 1], 9)
    )
    for predicted in ([0, 1, 2], [1, 1, 1], [0, 2, 2]):
        assert labels.contradiction(rows, np.repeat(predicted, 9)) is None
