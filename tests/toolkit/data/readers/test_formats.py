import pickle

import numpy as np
import pytest

from nccr import InputError
from tests.support.data import opened, rows_of

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", ">f4", "int64"])
@pytest.mark.parametrize("order", "CF")
def test_every_form_gives_the_same_rows(tmp_path, dtype, order):
    x = np.array(ROWS, dtype, order=order)
    np.save(tmp_path / "a.npy", x)
    np.savez(tmp_path / "a.npz", other=[1], x=x)
    np.savez_compressed(tmp_path / "b.npz", x=x)
    for data in (*tmp_path.iterdir(), str(tmp_path / "a.npz"), x, (x, None), {"x": x}):
        np.testing.assert_array_equal(rows_of(data, (3,)), ROWS, strict=True)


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
