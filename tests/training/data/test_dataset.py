import pickle

import numpy as np
import pytest

from nccr import InputError
from nccr.detector.tensors import TensorSpec
from nccr.training.data import arrays
from nccr.training.data.dataset import check_labels, load_rows

SPEC = TensorSpec("x", "float32", (3,))
ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", ">f4"])
def test_every_form_gives_the_same_rows(tmp_path, dtype):
    x = np.asfortranarray(ROWS, dtype)
    np.save(tmp_path / "a.npy", x)
    np.savez_compressed(tmp_path / "a.npz", x=x, y=[0, 1, 0, 1])
    for data in (tmp_path / "a.npy", str(tmp_path / "a.npz"), x, (x, None)):
        np.testing.assert_array_equal(load_rows(data, SPEC)[0], ROWS, strict=True)
    assert load_rows(tmp_path / "a.npz", SPEC, labels=True)[1].tolist() == [0, 1, 0, 1]


def test_integers_are_not_converted_because_their_scale_is_unknown():
    with pytest.raises(InputError, match="dtype uint8"):
        load_rows(ROWS.astype(np.uint8), SPEC)


def test_a_pickle_is_never_loaded(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", x=ROWS, y=np.array([{}]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(ROWS))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    for name, message in (("a.npy", "pickled"), ("a.npz", "pickled"), ("a.pkl", "not a .npy")):
        with pytest.raises(InputError, match=message):
            load_rows(tmp_path / name, SPEC, labels=True)


def test_file_problems_are_named(tmp_path):
    np.savez(tmp_path / "keys.npz", images=ROWS)
    np.save(tmp_path / "whole.npy", ROWS)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "keys.npz").read_bytes()[:-30])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-8])
    for name, message in {
        "keys.npz": r"no array named x \(it has: images\)",
        "cut.npz": "cut short",
        "cut.npy": "cut short",
        "absent.npz": "No such file",
        ".": "not a .npy or .npz",
    }.items():
        with pytest.raises(InputError, match=message):
            load_rows(tmp_path / name, SPEC)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((10**4, 3), np.float32))
    monkeypatch.setattr(arrays, "MAX_ARRAY_BYTES", 10**4)
    with pytest.raises(InputError, match="the limit is"):
        load_rows(tmp_path / "a.npz", SPEC)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1], "x has 3 rows"),
        ([0, 1, 2], "y is 2 in row 2.*0 to 1"),
        ([0, 0.5, 1], "y is 0.5 in row 1"),
        (["a", "b", "c"], "not a number"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        check_labels(np.array(y), rows=3, classes=2)
