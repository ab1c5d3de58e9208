import shutil

import pandas as pd
import pytest

from nccr import InputError
from nccr.toolkit.data.splits import TRAINING, Selection
from tests.support.data import labelled, opened, write_picture, write_without

WANTED = [("cat", 1), ("dog", 2), ("cat", 3)]
LISTS = {
    "train/metadata.csv": "file_name,label,text\n001.png,cat,a\n002.png,dog,b\n003.png,cat,c\n",
    "train/metadata.jsonl": "".join(
        f'{{"file_name": "00{red}.png", "label": "{label}", "box": {{}}}}\n'
        for label, red in WANTED
    ),
    "train/_classes.csv": "filename, Unlabeled, cat, dog\n001.png, 0, 1, 0\n002.png, 0, 0, 1\n"
    "003.png, 0, 1, 0\n",
    "train_labels.csv": "id,label\n001,cat\n002,dog\n003,cat\n",
    "trainLabels.csv": ";id;breed\n0;1;cat\n1;2;dog\n2;3;cat\n",
    "train.csv": "image_id,cat,dog,age\n001.png,1.0,0.0,4\n002.png,0.0,1.0,5\n003.png,1.0,0.0,6\n",
}


@pytest.fixture
def folder(tmp_path):
    for red in (1, 2, 3):
        write_picture(tmp_path / f"set/train/00{red}.png", (red, 0, 0))
        write_picture(tmp_path / f"set/test/00{red}.png", (99, 0, 0))
    return tmp_path / "set"


@pytest.mark.parametrize("given", ["folder", "zip", "gztar", "list", "--labels"])
@pytest.mark.parametrize("name", LISTS)
def test_a_list_labels_the_files_however_the_data_is_given(folder, name, given):
    (folder / name).write_text(LISTS[name])
    selection, data = TRAINING, folder / name if given == "list" else folder
    if given == "--labels":
        selection, data = Selection(labels=folder / name), folder / "train"
    elif given in ("zip", "gztar"):
        data = shutil.make_archive(folder, given, folder)
    assert labelled(data, selection=selection) == WANTED
    found = opened(data, selection=selection)
    assert not found.lost
    copy = write_without(found, folder.with_name("clean").with_suffix((folder / name).suffix), 1)
    lines = LISTS[name].splitlines()
    assert copy.read_text().splitlines() == [*lines[:-2], lines[-1]]


def test_a_list_in_parquet(folder):
    frame = pd.DataFrame({"file_name": ["001.png", "002.png", "003.png"], "label": [*"aba"]})
    frame.to_parquet(folder / "train/metadata.parquet")
    assert opened(folder, selection=TRAINING).labels.tolist() == [*"aba"]


def test_hugging_face_loads_the_clean_list(folder, tmp_path):
    import datasets

    (listed := folder / "train/metadata.csv").write_text(LISTS["train/metadata.csv"])
    write_without(opened(folder, selection=TRAINING), tmp_path / "clean.csv", 1).replace(listed)
    (loaded,) = datasets.load_dataset(
        "imagefolder", data_dir=str(folder / "train"), cache_dir=tmp_path / "cache"
    ).values()
    assert [(row["label"], row["image"].getpixel((0, 0))[0]) for row in loaded] == WANTED[::2]


def test_captions_are_no_labels(tmp_path):
    names = [f"{kind}/{number}.png" for kind in ("cat", "dog") for number in range(6)]
    for name in names:
        write_picture(tmp_path / name)
    lines = (f"{name},A photo of {name[:3]} {name[4]}\n" for name in names)
    (tmp_path / "metadata.csv").write_text("file_name,text\n" + "".join(lines))
    assert set(opened(tmp_path).labels) == {"cat", "dog"}


def test_a_listed_file_that_is_missing_is_named_and_an_unlisted_one_has_no_label(folder):
    (folder / "train/metadata.csv").write_text(LISTS["train/metadata.csv"].replace("002", "gone"))
    data = opened(folder, selection=TRAINING)
    assert (data.labels.tolist(), list(data.lost)) == (["cat", "", "cat"], ["train/gone.png"])


@pytest.mark.parametrize(
    ("lists", "doubt", "remedy"),
    [
        ({"train.csv": "id,kind,age\n001,cat,1\n002,dog,1\n003,cat,2"}, "in columns 2", "kind"),
        (
            {"train.csv": LISTS["train_labels.csv"], "train_old.csv": "id,label\n001,x\n002,y"},
            "label 'cat' in",
            "train.csv",
        ),
        ({"train.csv": "id,a,b\n001,cat,x\n002,dog,x\n003,cat,y"}, "in columns 2", "train.csv:a"),
    ],
)
def test_labels_settles_a_doubt(folder, lists, doubt, remedy):
    for name, text in lists.items():
        (folder / name).write_text(text)
    assert doubt in opened(folder).label_doubt
    assert labelled(folder, selection=Selection(labels=remedy, purpose="training")) == WANTED


def test_ids_that_two_folders_have_are_not_guessed(folder):
    (folder / "labels.csv").write_text(LISTS["train_labels.csv"])
    with pytest.raises(
        InputError, match=r"could be te.* or tr.* give the folder|could be tr.* or te"
    ):
        opened(folder / "labels.csv")
    assert labelled(folder / "train", selection=Selection(labels=folder / "labels.csv")) == WANTED


def test_one_hot_columns_are_never_merged(folder):
    (listed := folder / "train/_classes.csv").write_text(LISTS["train/_classes.csv"])
    with pytest.raises(InputError, match="'cat' alone would merge the others"):
        opened(listed, selection=Selection(labels="cat"))
    listed.write_text(LISTS["train/_classes.csv"].replace("0, 1, 0", "0, 1, 1"))
    with pytest.raises(InputError, match="gives many rows several classes"):
        opened(listed)
