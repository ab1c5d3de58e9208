import numpy as np

from nccr.training.scan.clustering.silhouette import null_silhouette
from nccr.training.scan.clustering.splitting import Discriminant, directions_tried, find_splits
from nccr.training.scan.features.vectors import Layout

LAYOUT = Layout(
    (),
    slice(0, 150),
    slice(50, 150),
    slice(100, 150),
    slice(150, 280),
    slice(200, 280),
    slice(280, 300),
)
NULL = null_silhouette(25, 12 * directions_tried(0))


def best_split(rows):
    rows = rows.astype(np.float32)
    return find_splits(rows, Discriminant(rows), LAYOUT, [], NULL)[0]


def test_few_rows_in_many_dimensions_do_not_split_by_chance():
    classes = np.random.default_rng(0).standard_normal((12, 50, 300))
    assert max(best_split(rows).silhouette for rows in classes) < NULL


def test_a_real_cluster_among_them_does():
    rows, planted = np.random.default_rng(0).standard_normal((50, 300)), np.arange(50) < 12
    split = best_split(rows + planted[:, None])

    assert split.silhouette > NULL
    np.testing.assert_array_equal(split.members, planted)
