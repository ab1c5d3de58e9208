import io
import shutil
import tarfile

import pytest
import webdataset

from nccr import InputError
from nccr.toolkit.data.readers.shards import tar_members
from nccr.toolkit.data.splits import TRAINING, Selection
from tests.support.data import labelled, opened, picture_bytes, write_picture, write_without

WANTED = [(str(red % 2), red) for red in range(6)]


def write_shard(path, reds, label=lambda red: {"cls": red % 2}):
    path.parent.mkdir(exist_ok=True)
    with webdataset.TarWriter(str(path)) as shard:
        for red in reds:
            files = {"png": picture_bytes(red), "mask.png": picture_bytes(200), "pyd": [1]}
            shard.write({"__key__": f"v1.0/{red % 3:04}", **files, **label(red)})
    return path


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz"])
def test_webdataset_shards_are_read_and_their_clean_copy_loads(tmp_path, suffix):
    for name, reds in {"train-000": range(3), "train-001": range(3, 6), "val-000": [50]}.items():
        write_shard(tmp_path / f"set/{name}{suffix}", reds)
    assert labelled(tmp_path / "set", selection=TRAINING) == WANTED
    data = opened(tmp_path / "set", selection=TRAINING)
    assert (data.name(4), data.warnings()) == (f"train-001{suffix}/v1.0/0001.png", [])
    clean = write_without(data, tmp_path / "clean", 4)
    samples = list(webdataset.WebDataset(str(clean / f"train-001{suffix}"), shardshuffle=False))
    assert [(each["__key__"], each["cls"]) for each in samples] == [
        ("v1.0/0000", b"1"),
        ("v1.0/0002", b"1"),
    ]


@pytest.mark.parametrize(
    ("label", "asked"),
    [
        (lambda red: {"json": {"width": 4, "label": red % 2}}, None),
        (lambda red: {"json": {"label": 9, "breed": red % 2}}, "breed"),
        (lambda red: {"txt": str(red % 2)}, "txt"),
    ],
)
def test_a_label_may_be_in_another_file(tmp_path, label, asked):
    path = write_shard(tmp_path / "a.tar", range(3), label)
    assert labelled(path, selection=Selection(labels=asked)) == WANTED[:3]


def test_numbered_shards_are_no_classes_and_named_ones_are(tmp_path):
    for names, wanted in ((["part-0", "part-1"], None), (["n01", "n02"], {"n01", "n02"})):
        for name in names:
            write_picture(tmp_path / "one/1.png")
            shutil.make_archive(tmp_path / names[0] / name, "tar", tmp_path / "one")
        labels = opened(tmp_path / names[0]).labels
        assert (labels if labels is None else set(labels)) == wanted


@pytest.mark.parametrize("kind", ["tar", "bztar", "xztar"])
def test_a_packed_folder_of_classes(tmp_path, kind):
    write_picture(tmp_path / "set/cat/a.png", (1, 0, 0))
    write_picture(tmp_path / "set/dog/b.png", (2, 0, 0))
    (tmp_path / "set/dog/c.png").hardlink_to(tmp_path / "set/dog/b.png")
    (tmp_path / "set/dog/link.png").symlink_to("b.png")
    path = shutil.make_archive(tmp_path / "set", kind, tmp_path / "set")
    assert labelled(path) == [("cat", 1), ("dog", 2), ("dog", 2)]
    assert list(opened(path).lost) == ["dog/link.png"]
    assert labelled(write_without(opened(path), tmp_path / "clean", 2)) == [("cat", 1), ("dog", 2)]


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz"])
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_an_archive_that_is_cut_short_is_refused(tmp_path, suffix, share):
    whole = write_shard(path := tmp_path / f"a{suffix}", range(3)).read_bytes()
    path.write_bytes(whole[: int(share * len(whole)) // 512 * 512 or 100])
    with pytest.raises(InputError, match="cut short"):
        opened(path)


def test_limits_are_met_before_anything_is_unpacked(tmp_path, monkeypatch):
    with tarfile.open(path := tmp_path / "a.tgz", "w:gz") as archive:
        (member := tarfile.TarInfo("a.png")).size = 5000
        archive.addfile(member, io.BytesIO(bytes(5000)))
    monkeypatch.setattr(tar_members, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit for a file is"):
        opened(path)
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a" * 2**21))
    with pytest.raises(InputError, match="impossible size"):
        opened(path)
