import shutil

import pytest

from nccr.toolkit.data.splits import Selection
from tests.support.data import opened, rows_of, write_picture

LITTER = [".DS_Store", "cat/Thumbs.db", "__MACOSX/cat/._a.png", "dog/._b.png", ".git/c.png"]


def listed(path):
    data = opened(path)
    return [data.name(row) for row in range(len(data))], data.labels, data.skipped


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["a.png", "é b.JPG"], None),
        (["photos/a.png", "photos/b.png"], None),
        (["cat/a.png", "cat/old/a.png", "dog/b.png"], ["cat", "cat", "dog"]),
        (["set/café/a.png", "set/loose.png", "set/tea/b.png"], ["café", "", "tea"]),
        (["test/cat/a.png", "train/cat/a.png", "train/dog/b.png"], ["cat", "cat", "dog"]),
    ],
)
def test_names_and_classes(tmp_path, names, labels, zipped):
    path = tmp_path / "data"
    for name in names + LITTER:
        write_picture(path / name)
    path = shutil.make_archive(path, "zip", path) if zipped else path
    found, classes, skipped = listed(path)
    assert (found, classes if classes is None else classes.tolist(), skipped) == (names, labels, {})
    assert len(rows_of(path)) == len(names)


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_picture(tmp_path / "elsewhere/a.png")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "data")
    assert listed(tmp_path / "data")[0] == ["cat/a.png"]


def test_every_file_is_a_row_or_is_named(tmp_path):
    quarantined = "q/20261226T113847.516739Z-02a56a1269e1c982.flagged.npz"
    others = [".b.png", ".old/c.png", "d.CR2", "picture", quarantined]
    for name in ("a.png", "LICENSE", "labels.csv", *others):
        write_picture(tmp_path / name)
    data = opened(tmp_path)
    assert ([data.name(0)], len(data), sorted(data.lost)) == (["a.png"], 1, others)
    assert data.skipped.keys() - data.lost.keys() == {"LICENSE", "labels.csv"}


def test_the_level_of_the_main_data_settles_only_a_doubt_in_other_data(tmp_path):
    selection = Selection(labels=2).for_other_data("all")
    for name in ("north/a/1.png", "north/b/1.png", "south/a/1.png", "south/b/1.png"):
        write_picture(tmp_path / name)
    assert opened(tmp_path, selection=selection).labels.tolist() == list("abab")
    assert opened(tmp_path / "north", selection=selection).labels.tolist() == list("ab")
