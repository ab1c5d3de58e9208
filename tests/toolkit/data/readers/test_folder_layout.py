import pytest

from nccr import InputError
from nccr.toolkit.data.readers.folder_layout import layout_of


def read(text, level=None):
    layout = layout_of([f"{folder}/x.png".lstrip("/") for folder in text.split(" ")], level)
    pairs = zip(layout.splits, layout.labels, strict=True)
    return layout.doubt or " ".join(f"{split}:{label}" for split, label in pairs)


@pytest.mark.parametrize(
    ("folders", "splits_and_classes"),
    [
        ("bus car train", ":bus :car :train"),
        ("bus train", ":bus :train"),
        ("invalid valid", ":invalid :valid"),
        ("bullet_train car test_tube", ":bullet_train :car :test_tube"),
        ("bus car ship test train", ":bus :car :ship :test :train"),
        ("batch_1 batch_2", ":batch_1 :batch_2"),
        ("train/bus train/train test/train", "train:bus train:train test:train"),
        ("train/valid train/invalid val/valid", "train:valid train:invalid val:valid"),
        ("fold_0/a fold_0/b fold_1/a fold_1/b", "fold_0:a fold_0:b fold_1:a fold_1:b"),
        ("fold0/train/a fold0/train/b fold0/val/b", "fold0/train:a fold0/train:b fold0/val:b"),
        ("fold1 fold2", "fold1: fold2:"),
        (
            "seg_train/seg_train/a seg_train/seg_train/b seg_test/seg_test/a seg_pred/seg_pred",
            "seg_train:a seg_train:b seg_test:a seg_pred:",
        ),
        ("train2017 val2017", "train2017: val2017:"),
        ("TrainingSet/a TrainingSet/b TestSet/b", "TrainingSet:a TrainingSet:b TestSet:b"),
        ("train/n0/images train/n1/images val/images", "train:n0 train:n1 val:"),
        ("train/a train/b test/a extra/b", "train:a train:b test:a extra:b"),
        ("cat/train cat/test dog/train dog/test", "train:cat test:cat train:dog test:dog"),
        ("data/v2/train/a data/v2/train/b", "train:a train:b"),
        (" data/a data/b", ": :a :b"),
        ("ann/take1 ann/take2 bob/take3 bob/take4", ":ann :ann :bob :bob"),
    ],
)
def test_splits_and_classes(folders, splits_and_classes):
    assert read(folders) == splits_and_classes


@pytest.mark.parametrize(
    "folders",
    [
        "north/a north/b south/a south/b",
        "part1/a part1/b part2/c part2/d",
        " ".join(["even/a", "even/b", "odd/c", "odd/d"] * 20),
        "train/a train/b unlabelled",
        "data/a data/b data/c data/d data/e docs",
    ],
)
def test_a_doubt_shows_both_readings(folders):
    assert "or those at level 2 (a, b" in read(folders)
    assert read(folders, 2).split()[1].endswith(":b")


def test_a_level_that_was_chosen_is_no_split():
    assert read("train test", 1) == ":train :test"
    with pytest.raises(InputError, match="the data has 1, not 2"):
        read("a b", 2)
