import numpy as np
import pytest

from nccr.toolkit.data.splits import HELD_OUT, TRAINING
from tests.support.data import opened

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)
Y = np.uint8([3, 1, 4, 1, 5])


@pytest.mark.parametrize(
    "keys",
    [
        ("x", "y"),
        ("X", "Y"),
        ("images", "labels"),
        ("data", "target"),
        ("arr_0", "arr_1"),
        ("in", "y"),
        ("pics", "label"),
    ],
)
def test_the_usual_keys(keys):
    data = opened(dict(zip(keys, (ROWS, [0, 1, 0, 2]), strict=True)), (3,))
    assert (len(data), data.labels.tolist(), data.warnings()) == (4, [0, 1, 0, 2], [])


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_test y_test",
        "x y x_test y_test",
        "train_images train_labels val_images val_labels",
    ],
)
def test_each_purpose_gets_its_split(keys):
    arrays = dict(zip(keys.split(), (ROWS, [0] * 4, ROWS[:2] + 1, [1, 1]), strict=True))
    assert opened(arrays, (3,), selection=TRAINING).labels.tolist() == [0] * 4
    held_out = opened(arrays, (3,), selection=HELD_OUT)
    assert (held_out.labels.tolist(), held_out.name(1)) == ([1, 1], "1")
    assert "Left out train (4)" in held_out.notes[0]
    both = opened(arrays, (3,))
    assert (both.labels.tolist(), both.name(3)) == (list("000011"), "train/3")
    np.testing.assert_array_equal(both.sample(np.array([5, 0])).x, [ROWS[1] + 1, ROWS[0]])


def test_an_array_that_may_hold_more_rows_is_named():
    data = opened({"x": ROWS, "arr_2": ROWS, "image_ids": [1, 2, 3, 4], "train": [0, 1]}, (3,))
    assert (len(data), list(data.lost), data.unlisted_rows) == (4, ["the array arr_2"], 4)


def test_an_array_may_give_each_rows_split():
    arrays = {"x": ROWS, "y": [5, 6, 7, 8], "split": ["train", "test", "train", "test"]}
    data = opened(arrays, (3,), selection=HELD_OUT)
    assert (data.labels.tolist(), data.name(1)) == (["6", "8"], "3")
    np.testing.assert_array_equal(data.sample(np.arange(2)).x, ROWS[1::2])
