import tracemalloc

import numpy as np
import pytest

from nccr import InputError
from nccr.toolkit.data.readers import stored_array as stored
from tests.support.data import opened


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
