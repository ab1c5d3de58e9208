import numpy as np
import pytest

from nccr.toolkit.data.readers import stored_array as stored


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
