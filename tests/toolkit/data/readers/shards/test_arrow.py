import io

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from pyarrow import feather

from nccr import InputError
from nccr.toolkit.data.labels import map_labels
from nccr.toolkit.data.readers import sources
from nccr.toolkit.data.readers.shards import arrow_media, formats
from nccr.toolkit.data.splits import HELD_OUT, TRAINING, Selection
from tests.support.data import (
    labelled,
    opened,
    picture_bytes,
    rows_of,
    write_picture,
    write_without,
)

NAMES = ["zebra", "ant"]
WANTED = [(NAMES[red % 2], red) for red in range(10)]


def hub_set(reds):
    features = datasets.Features(image=datasets.Image(), kind=datasets.ClassLabel(names=NAMES))
    images = [{"bytes": picture_bytes(red), "path": f"{red}.png"} for red in reds]
    return datasets.Dataset.from_dict({"image": images, "kind": [r % 2 for r in reds]}, features)


def reds_of(loaded):
    return [row["image"].getpixel((0, 0))[0] for row in loaded]


@pytest.fixture
def hub_folder(tmp_path):
    for name, reds in {
        "train-00000-of-00002": range(6),
        "train-00001-of-00002": range(6, 10),
        "test-00000-of-00001": [50],
    }.items():
        hub_set(reds).to_parquet(tmp_path / f"set/data/{name}.parquet", batch_size=4)
    (tmp_path / "set/README.md").write_text("A data set")
    return tmp_path / "set"


def test_parquet_shards_with_their_splits_and_class_names(hub_folder):
    assert labelled(hub_folder, selection=TRAINING) == WANTED
    data = opened(hub_folder, selection=HELD_OUT)
    assert (data.name(0), data.warnings()) == ("data/test-00000-of-00001.parquet#0", [])
    # The model was trained on the set's own numbers, in which the zebra comes first.
    assert map_labels(data.labels, 1, 2, (), (), data.class_order).indices.tolist() == [0]


def test_rows_are_right_in_any_order_though_the_temporary_file_starts_again(
    hub_folder, monkeypatch
):
    monkeypatch.setattr(arrow_media, "MAX_UNPACKED_BYTES", formats.MAX_GROUP_BYTES + 400)
    order = np.random.default_rng(0).permutation(20) % 10
    x = opened(hub_folder, selection=TRAINING).sample(order).x
    assert (255 * x[:, 0, 0, 0]).round().tolist() == order.tolist()


def test_hugging_face_loads_the_clean_parquet(hub_folder, tmp_path):
    clean = write_without(opened(hub_folder, selection=TRAINING), tmp_path / "clean", 0, 5, 7)
    loaded = datasets.load_dataset(str(clean), cache_dir=tmp_path / "cache")
    assert (reds_of(loaded["train"]), len(loaded["test"])) == ([1, 2, 3, 4, 6, 8, 9], 1)
    assert loaded["train"].features["kind"].names == NAMES
    assert not opened(hub_folder).clean_copy.takes(tmp_path / "merged.parquet")


def test_a_set_saved_to_disk_is_read_and_its_clean_copy_loads(tmp_path):
    both = datasets.DatasetDict(train=hub_set(range(10)), test=hub_set([50, 51]))
    both.save_to_disk(tmp_path / "set", num_shards={"train": 2, "test": 1})
    datasets.load_from_disk(tmp_path / "set")["train"].map(lambda row: {"more": 1})
    assert labelled(tmp_path / "set", selection=TRAINING) == WANTED
    clean = write_without(opened(tmp_path / "set", selection=TRAINING), tmp_path / "clean", 9)
    assert reds_of(datasets.load_from_disk(clean)["train"]) == list(range(9))


@pytest.mark.parametrize("name", ["set.feather", "set.parquet"])
def test_plain_bytes_with_text_labels(tmp_path, name):
    files = [picture_bytes(red) for red in range(10)] + [None, b"no picture"]
    table = pa.table({"jpg": files, "label": [label for label, _ in WANTED] + ["ant"] * 2})
    write = feather.write_feather if name.endswith("feather") else pq.write_table
    write(table, path := tmp_path / name)
    assert labelled(path) == WANTED
    data = opened(path)
    list(data.scan())
    assert list(data.lost) == [f"{name}#10", f"{name}#11"]
    assert labelled(write_without(data, tmp_path / f"clean{path.suffix}", 0)) == WANTED[1:]


def test_paths_and_a_choice_of_columns(tmp_path):
    write_picture(tmp_path / "a/1.png", (7, 0, 0))
    cells = {"left": [{"bytes": None, "path": "a/1.png"}], "right": [picture_bytes(9)], "n": [3]}
    pq.write_table(pa.table(cells), path := tmp_path / "pairs.parquet")
    with pytest.raises(InputError, match=r"files in the columns left and right; .* --columns"):
        opened(path)
    assert labelled(path, selection=Selection(labels="n"), columns="left") == [("3", 7)]


def test_sound_as_bytes_or_as_samples(tmp_path):
    samples, file = np.sin(np.arange(2000) / 5) / 2, io.BytesIO()
    soundfile.write(file, samples, 8000, format="FLAC")
    for cell in ({"bytes": file.getvalue()}, {"array": samples, "sampling_rate": 8000}):
        pq.write_table(pa.table({"audio": [cell]}), tmp_path / "set.parquet")
        np.testing.assert_allclose(
            rows_of(tmp_path / "set.parquet", (2000,))[0], samples, atol=1e-3
        )


def test_a_table_in_shards(tmp_path):
    for part, values in enumerate(([1.5, 2.5], [3.5, None])):
        table = pa.table({"id": [7, 8], "a": values, "more": [[1, 2], [3, 4]], "label": [0, 1]})
        pq.write_table(table, tmp_path / f"part-{part}.parquet")
    with pytest.raises(
        InputError, match=r"row 1 of part-1\.parquet has no value in the column 'a'"
    ):
        opened(tmp_path, (3,))
    data = opened(tmp_path / "part-0.parquet", (3,))
    assert data.sample(np.arange(2)).x.tolist() == [[1.5, 1, 2], [2.5, 3, 4]]
    assert pq.read_table(write_without(data, tmp_path / "clean.parquet", 0))["id"].to_pylist() == [
        8
    ]


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_limits_and_damage(tmp_path, monkeypatch, write):
    path = tmp_path / "set.parquet"
    write(pa.table({"image": [bytes(10**5) + bytes([n]) for n in range(40)]}), path)
    with monkeypatch.context() as patch:
        patch.setattr(formats, "MAX_GROUP_BYTES", 10**6)
        with pytest.raises(InputError, match="a group of rows that unpacks to"):
            opened(path)
    with monkeypatch.context() as patch:
        patch.setattr(sources, "MAX_ROWS", 30)
        with pytest.raises(InputError, match="the limit is 30;"):
            opened(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="is cut short"):
        opened(path)


def test_a_pickled_extension_type_is_never_loaded(tmp_path):
    bomb = f"cos\nmkdir\n(S'{tmp_path / 'ran'}'\ntR.".encode()
    marks = {b"ARROW:extension:name": b"arrow.py_extension_type", b"ARROW:extension:metadata": bomb}
    schema = pa.schema([pa.field("a", pa.float32(), metadata=marks)])
    feather.write_feather(pa.table({"a": [1.0]}, schema), tmp_path / "set.feather")
    assert len(opened(tmp_path / "set.feather", (1,))) == 1
    assert not (tmp_path / "ran").exists()
