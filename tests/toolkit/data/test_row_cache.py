from unittest.mock import Mock

import numpy as np

from nccr.toolkit.data import row_cache


def test_a_row_is_made_once_until_the_cache_is_full_and_no_file_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(row_cache, "_MOST_BYTES", 2000)
    cache, makers = (
        row_cache.RowCache(tmp_path),
        [Mock(return_value=np.full(100, n)) for n in range(5)],
    )
    for number in (0, 1, 0, 2, 1, 3, 4, 3, 0):
        np.testing.assert_array_equal(cache.get(number, makers[number]), np.full(100, number))

    assert [maker.call_count for maker in makers] == [2, 1, 1, 1, 1]
    assert not list(tmp_path.iterdir())
