"""Fit a table's heads. Its own values show an attack far better than the model's neurons do.

The constants were chosen on other tables than those that `benchmarks.tabular` reports.
"""

import numpy as np
from scipy import stats

from ....detector.graph.symbols import Symbol
from ....detector.heads.columns import ColumnEncoding, ColumnsHead, with_columns
from ....detector.heads.margin import MarginHead
from ....detector.heads.pattern import PatternHead
from ....detector.probe.statistics import LayerStatistics
from ....detector.scorer import PROFILE_HEAD
from ....detector.table import TableColumns
from ....detector.tensors import Array
from ....toolkit.data.table_survey import precision_of
from ..heads.attack import attack_vectors, side_by_side
from ..heads.base import HeadFitter, TrainingExamples, finite_vectors
from ..heads.novelty import fit_novelty_head
from ..heads.profile import fit_profile_head

_BINS, _NARROWEST_BIN = 8, 1e-3
_NETWORKS, _DROPOUT = 3, 0.1
_SHARE_AT_AN_END, _ROWS_AT_AN_END = 0.02, 10
"""A column cannot go beyond an end at which this share of its values lie, and so many."""
_UNBOUNDED = 1e30


def fit_columns_head(examples: TrainingExamples) -> ColumnsHead:
    """A few networks, trained apart and then laid side by side as one."""
    encoding, neurons = (
        _encoding(_table(examples), examples.clean.values),
        examples.feature_map.neurons,
    )

    def vectors(*parts: LayerStatistics) -> Array:
        return finite_vectors(with_columns(examples.features(*parts), encoding, neurons))

    positives = attack_vectors(examples, vectors)
    from ....toolkit.attacks.base import seeded  # These import torch.
    from ..heads.mlp_training import train_mlp

    negatives = vectors(examples.clean, *examples.harmless)
    with seeded(examples.rng):
        networks = [
            train_mlp(negatives, positives, dropout=_DROPOUT, whiten=False)
            for _ in range(_NETWORKS)
        ]
    mlp = side_by_side(networks)
    return ColumnsHead(**vars(encoding), neurons=np.array(neurons), **vars(mlp))


def fit_pattern_head(examples: TrainingExamples) -> PatternHead:
    """It learns from the training rows alone, so that the others can set its threshold."""
    table, x = _table(examples), examples.clean.values.astype(float)
    winner, classes = examples.clean.logits.argmax(axis=1), range(len(table.class_means))
    own = [winner == index if index in winner else winner >= 0 for index in classes]
    means = np.array([x[rows].mean(axis=0) for rows in own])
    standard = (x - means[winner]) / table.spreads
    whitening = np.linalg.cholesky(precision_of(standard)).T
    distances = np.log(np.square(standard @ whitening.T).sum(axis=1) + 1e-6)
    usual = np.array([[np.median(distances[rows])] for rows in own])
    enough = max(_SHARE_AT_AN_END * len(x), _ROWS_AT_AN_END)
    floors, ceilings = (
        np.where((x == end).sum(axis=0) >= enough, end, beyond)
        for end, beyond in ((x.min(axis=0), -_UNBOUNDED), (x.max(axis=0), _UNBOUNDED))
    )
    whole = (x == x.round()).all(axis=0).astype(float)
    return PatternHead(
        means, whitening / table.spreads, usual, whole, floors, ceilings, table.spreads
    )


TABLE_FITTERS = (
    HeadFitter("columns", fit_columns_head, weight=24),
    HeadFitter("pattern", fit_pattern_head, weight=4),
    HeadFitter("margin", lambda examples: MarginHead(), weight=6),
    HeadFitter("novelty", fit_novelty_head),
    HeadFitter(PROFILE_HEAD, fit_profile_head),
)


def _table(examples: TrainingExamples) -> TableColumns:
    assert examples.table
    return examples.table


def _encoding(table: TableColumns, clean: Array) -> ColumnEncoding:
    # The graph's own float32 arithmetic, so that a value at its mode is exactly there.
    standard = ((Symbol.rows(clean) - table.means) / table.spreads).numpy().astype(float)
    edges = np.quantile(standard, np.linspace(0, 1, _BINS + 1), axis=0).T
    widths = np.diff(edges)
    columns, bins = np.nonzero(widths > 0)
    precision = precision_of(standard - standard.mean(axis=0))
    return ColumnEncoding(
        *(table.means, table.spreads, stats.mode(standard).mode),
        surprise=precision / np.sqrt(precision.diagonal()),
        bin_columns=columns.astype(np.int64),
        bin_starts=edges[columns, bins],
        bin_widths=np.maximum(widths[columns, bins], _NARROWEST_BIN),
    )
