import pytest

from nccr import InputError
from nccr.toolkit.data.splits import (
    EVERY_ROW,
    HELD_OUT,
    TRAINING,
    Selection,
    choose_splits,
    find_split_column,
)

SIZES = {"train": 400, "valid": 150, "test": 100}


@pytest.mark.parametrize(
    ("selection", "chosen"),
    [
        (EVERY_ROW, "train valid test"),
        (TRAINING, "train"),
        (HELD_OUT, "valid test"),
        (Selection("all", purpose="training"), "train valid test"),
        (Selection("Train/", purpose="held out"), "train"),
        (Selection("val, test"), "valid test"),
    ],
)
def test_the_purpose_chooses_unless_a_split_is_named(selection, chosen):
    assert choose_splits(SIZES, selection)[0] == chosen.split()


def test_what_is_left_out_is_said():
    (note,) = choose_splits(SIZES, HELD_OUT)[1]
    assert note.startswith("Read valid (150) and test (100). Left out train (400)")


def test_training_rows_serve_where_there_are_no_others():
    chosen, (note,) = choose_splits({"train": 400, "": 1}, HELD_OUT)
    assert chosen == ["train", ""]
    assert "All rows lie in train" in note


@pytest.mark.parametrize(
    ("sizes", "remedy"), [(SIZES, "train, valid, test"), ({"": 9}, "has none")]
)
def test_a_split_that_is_not_there(sizes, remedy):
    with pytest.raises(InputError, match=f"no split 'extra'.*{remedy}"):
        choose_splits(sizes, Selection("extra"))


def test_only_a_column_that_could_give_the_splits_is_read():
    columns = {"Dataset": ["birds", "cars"], "is_valid": ["no", "yes"]}
    assert find_split_column(["path", *columns], columns.__getitem__) == (2, ["train", "val"])
