import numpy as np

from nccr.training.scan.confirmation.marks import marked_rows
from tests.support.clusters import candidate_of, mislabelled, stripes


def refined(found):
    """What becomes of a cluster that has half of the set's known one, and ten other rows."""
    population = candidate_of(found)[0].population
    rows = population.sample[population.classes == 0]
    known = found.members[rows.rows]
    rough = np.isin(
        np.arange(len(rows)), [*np.flatnonzero(known)[::2], *np.flatnonzero(~known)[:10]]
    )
    return marked_rows(population, 0, rows, rough), known


def test_a_plain_mark_sheds_the_clean_rows_and_gathers_the_poison():
    np.testing.assert_array_equal(*refined(mislabelled().changed(stripes)))


def test_a_cluster_without_one_gives_no_rows():
    assert not refined(mislabelled())[0].any()
