import gzip
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

from nccr import InputError
from nccr.toolkit.data.readers import stored_array as stored
from nccr.toolkit.data.splits import HELD_OUT, TRAINING
from tests.support.data import opened, rows_of

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
FIRST, GREY = np.moveaxis(PIXELS, -1, 1), PIXELS[..., 0]
Y = np.uint8([3, 1, 4, 1, 5])


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", ">f4", "int64"])
@pytest.mark.parametrize("order", "CF")
def test_every_form_gives_the_same_rows(tmp_path, dtype, order):
    x = np.array(ROWS, dtype, order=order)
    np.save(tmp_path / "a.npy", x)
    np.savez(tmp_path / "a.npz", other=[1], x=x)
    np.savez_compressed(tmp_path / "b.npz", x=x)
    for data in (*tmp_path.iterdir(), str(tmp_path / "a.npz"), x, (x, None), {"x": x}):
        np.testing.assert_array_equal(rows_of(data, (3,)), ROWS, strict=True)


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


@pytest.mark.parametrize(
    ("given", "shape", "wanted"),
    [
        (PIXELS, (3, 6, 7), FIRST),
        (PIXELS, (-1, -1, -1), FIRST),
        (FIRST, (6, 7, 3), PIXELS),
        (GREY, (1, 6, 7), GREY[:, None]),
        (GREY, (6, 7, 1), GREY[..., None]),
        (GREY[..., None], (6, 7), GREY),
        (GREY, (42,), GREY.reshape(5, -1)),
        (GREY[:, :, :6], (36, 1), GREY[:, :, :6].reshape(5, -1, 1)),
        (GREY.reshape(5, -1), (1, 6, 7), GREY[:, None]),
    ],
)
def test_the_layout_comes_from_the_model(given, shape, wanted):
    np.testing.assert_array_equal(rows_of(given, shape), np.float32(wanted / 255))
    np.testing.assert_array_equal(rows_of(given / 2, shape), wanted / 2)
    np.testing.assert_array_equal(rows_of(given, shape, "uint8"), wanted, strict=True)


def test_the_flags_apply_to_pixels_and_not_to_floats():
    flags = {"scale": 255, "bgr": True, "mean": [1, 2, 3], "std": [2]}
    wanted = (FIRST[:, ::-1] - np.reshape([1, 2, 3], (3, 1, 1))) / 2
    np.testing.assert_array_equal(rows_of(PIXELS, (3, 6, 7), **flags), wanted)
    np.testing.assert_array_equal(rows_of(wanted, (3, 6, 7), **flags), wanted)
    np.testing.assert_array_equal(rows_of(PIXELS, (6, 7, 3), "int8"), PIXELS - 128.0)


def test_a_table_of_bytes_is_no_picture():
    np.testing.assert_array_equal(rows_of(GREY[:, 0], (7,)), GREY[:, 0])


def test_images_that_come_later_get_the_arrays_size():
    assert opened(PIXELS / 255, (3, -1, -1)).preprocessing.to_json() == {"size": [6, 7]}


def test_pixels_are_resized_and_sound_is_padded():
    np.testing.assert_allclose(
        rows_of(np.full((2, 8, 8), 51, np.uint8), (3, 4, 4)), np.full((2, 3, 4, 4), 0.2)
    )
    assert rows_of(np.int16([[16384, -8192, 0]]), (1, 5)).tolist() == [[[0.5, -0.25, 0, 0, 0]]]


@pytest.mark.parametrize(
    ("x", "form", "flags", "message"),
    [
        (PIXELS / 255, ((3, 4, 4),), {}, r"shape \[5, 6, 7, 3\].*resize"),
        (PIXELS / 255, ((6, 7, 3), "uint8"), {}, "uint8 cannot hold"),
        (np.zeros((6, 6, 50), np.uint8), ((1, 6, 6),), {}, r"shape \[6, 6, 50\]"),
        (ROWS[:0], ((3,),), {}, "empty batch"),
        (ROWS[0], ((3,),), {}, r"x\[None\]"),
        (ROWS.astype(str), ((3,),), {}, "plain numbers"),
        (np.where(ROWS == 7, np.nan, ROWS), ((3,),), {}, "NaN or infinity in row 2"),
        (GREY, ((1, 6, 7),), {"mean": [1, 2, 3]}, "3 values, but the model takes 1 channel"),
        (GREY, ((1, 6, 7),), {"size": [9]}, "--size 9x9 does not suit"),
        (GREY, ((1, 6, 7),), {"std": [0]}, "above 0"),
        (GREY, ((1, 6, 7),), {"scale": 1 / 255}, "white or full loudness"),
    ],
)
def test_bad_rows(x, form, flags, message):
    with pytest.raises(InputError, match=message):
        rows_of(x, *form, **flags)


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_with_its_labels_beside_it(tmp_path, suffix):
    for name, array in (("t10k-images-idx3-ubyte", GREY), ("t10k-labels-idx1-ubyte", Y)):
        content = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
        (tmp_path / (name + suffix)).write_bytes(gzip.compress(content) if suffix else content)
    images, labels = sorted(tmp_path.iterdir())
    np.testing.assert_array_equal(rows_of(images, (6, 7), "uint8"), GREY)
    np.testing.assert_array_equal(opened(images, (6, 7)).labels, Y)
    with pytest.raises(InputError, match="give the images file"):
        opened(labels)
    images.write_bytes(images.read_bytes()[:-9])
    with pytest.raises(InputError, match="cut short"):
        opened(images, (6, 7))


@pytest.mark.parametrize("coarse", [b"", b"\x09"], ids=["CIFAR-10", "CIFAR-100"])
def test_cifar_batches(tmp_path, coarse):
    x, path = np.resize(PIXELS, (5, 3, 32, 32)), tmp_path / "test_batch.bin"
    path.write_bytes(
        b"".join(coarse + y.tobytes() + row.tobytes() for row, y in zip(x, Y, strict=True))
    )
    np.testing.assert_array_equal(rows_of(path, (3, 32, 32), "uint8"), x)
    np.testing.assert_array_equal(opened(path).labels, Y)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        opened(path)


def test_a_pickle_is_never_loaded(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", x=ROWS, y=np.array([{}]))
    (tmp_path / "data_batch_1").write_bytes(pickle.dumps(ROWS))
    for name in ("load", "loads"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("unpickled"))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="pickled"):
            opened(path, (3,))


def test_file_problems_are_named(tmp_path):
    np.savez(tmp_path / "keys.npz", a=ROWS, b=ROWS)
    np.savez(tmp_path / "whole.npz", x=ROWS)
    np.save(tmp_path / "whole.npy", ROWS)
    whole = (tmp_path / "whole.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(whole[:-30])
    (tmp_path / "changed.npz").write_bytes(whole.replace(ROWS.tobytes(), (ROWS + 1).tobytes()))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-8])
    for name, message in {
        "keys.npz": r"no array named x \(it has: a, b\)",
        "cut.npz": "cut short",
        "changed.npz": "damaged",
        "cut.npy": "cut short",
        "absent.npz": "No such file",
        ".": r"no images.*It has changed.npz.*path of one file",
    }.items():
        with pytest.raises(InputError, match=message):
            opened(tmp_path / name, (3,))


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((10**4, 3), np.float32))
    monkeypatch.setattr(stored, "MAX_UNPACKED_BYTES", 10**4)
    with pytest.raises(InputError, match="the limit is"):
        opened(tmp_path / "a.npz", (3,))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_only_the_rows_in_hand_are_held(tmp_path, save):
    x = np.zeros((8000, 1000), np.float32)
    save(tmp_path / "a.npz", x=x)
    tracemalloc.start()
    rows = sum(len(batch) for _, batch in opened(tmp_path / "a.npz", (1000,)).scan())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == len(x)
    assert peak < x.nbytes / 4


@pytest.mark.parametrize("dtype", ["uint8", ">f4"])
def test_scattered_rows_are_mapped_a_few_at_a_time_and_keep_their_order(
    tmp_path, monkeypatch, dtype
):
    x = np.arange(3000).reshape(1000, 3).astype(dtype)
    x.tofile(tmp_path / "x")
    array = stored.StoredArray(tmp_path / "x", 0, x.dtype, x.shape)
    maps, memmap = [], np.memmap
    monkeypatch.setattr(stored, "_WIDEST_SPAN_BYTES", 100)
    monkeypatch.setattr(np, "memmap", lambda *given: maps.append(given) or memmap(*given))
    for rows, count in (np.random.default_rng(0).integers(1000, size=40), 3), (np.arange(40), 1):
        maps.clear()
        np.testing.assert_array_equal(array[rows], x[rows], strict=True)
        assert len(maps) == count
