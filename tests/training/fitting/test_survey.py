import numpy as np

from nccr.toolkit.progress import silent
from nccr.training.fitting.survey import draw_distinct_rows
from tests.support.data import opened


def test_a_copy_of_a_row_counts_once_and_no_more_are_drawn_than_asked_for():
    x = np.tile(np.arange(500.0), 2)[:, None]
    for most, wanted in ((2000, 500), (300, 300)):
        found = draw_distinct_rows(
            opened(x, (1,)), most, np.random.default_rng(0).permutation(len(x)), silent
        )
        assert len(found.rows) == len(np.unique(x[found.rows])) == wanted
        np.testing.assert_array_equal(found.lowest, x[found.rows, 0])
