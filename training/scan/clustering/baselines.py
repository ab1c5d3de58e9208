"""Published methods, for comparison. None of them is calibrated on clean sets."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special, stats
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.utils.extmath import randomized_svd

from ....detector.batch import Batch
from ....detector.tensors import Array, fit_to
from ....toolkit.progress import Progress
from .. import tuning
from ..confirmation.trusted import Trusted
from ..features.shards import Shards
from ..features.vectors import RowFeatures
from ..findings import (
    MOST_POINTS,
    SUSPECT,
    ClassFinding,
    Findings,
    Scatter,
    score_of,
)
from ..probed_set import ProbedSet
from .silhouette import silhouette, two_means

# These numbers belong to the published methods, and were not tuned here.
_PAPER_SILHOUETTE = 0.5
_COMPONENTS, _SMALL_CLUSTER, _CLUSTER_SILHOUETTE = 10, 0.35, 0.15
_REMOVED_SHARE = 1.5 * 0.05
_OVERLAYS, _STRIP_RATE = 16, 0.01

DistancePastCut = Callable[[Array], Array]
"""From rows of the last hidden layer to their distances past a cut."""


def paper(probed: ProbedSet, shards: Shards) -> Findings:
    """2-means over the whole set's NCCR. The smaller cluster is taken, if it stands apart."""
    nccr = shards.blank_scores()
    for part in shards:
        nccr[part.rows] = part.nccr
    known = nccr[~np.isnan(nccr)]
    if len(known) < tuning.CLASS_ROWS:
        return _over_all(probed, shards, 0 * nccr)
    upper = known > (cut := two_means(known))
    scores = score_of((nccr - cut) / (known.std() + 1e-12) * (1 if upper.mean() < 0.5 else -1))
    apart = silhouette(known, upper) > _PAPER_SILHOUETTE
    return _over_all(probed, shards, scores * (1 if apart else SUSPECT))


def activation_clustering(probed: ProbedSet, shards: Shards) -> Findings:
    """Chen et al., 2018: 2-means on ten components, and the smaller cluster if it stands apart."""

    def fit(rows: Array) -> tuple[DistancePastCut, float]:
        axes = _principal_axes(rows, _COMPONENTS)
        if len(np.unique(reduced := rows @ axes, axis=0)) < 3:
            return lambda new: -np.ones(len(new)), 0
        means = KMeans(2, n_init=4, random_state=0).fit(reduced)
        small, large = means.cluster_centers_[np.argsort(np.bincount(means.labels_))]
        apart = float(silhouette_score(reduced[:2000], means.labels_[:2000]))
        share = np.bincount(means.labels_).min() / len(rows)
        direction = (small - large) / np.square(small - large).sum()

        def beyond(new: Array) -> Array:
            positions: Array = (new @ axes - (small + large) / 2) @ direction
            taken = apart > _CLUSTER_SILHOUETTE and share < _SMALL_CLUSTER
            return positions if taken else -np.exp(-positions.clip(-20, 20))

        return beyond, apart

    return _by_class(probed, shards, fit, _CLUSTER_SILHOUETTE)


def spectral_signatures(probed: ProbedSet, shards: Shards) -> Findings:
    """Tran et al., 2018: the rows farthest along the main axis, for an assumed 5% of poison."""

    def fit(rows: Array) -> tuple[DistancePastCut, None]:
        axis, mean = _principal_axes(rows, 1)[:, 0], rows.mean(axis=0)
        cut = np.quantile(np.abs((rows - mean) @ axis), 1 - _REMOVED_SHARE) + 1e-12
        return lambda new: np.abs((new - mean) @ axis) / cut - 1, None

    return _by_class(probed, shards, fit, None)


def strip(
    probed: ProbedSet, shards: Shards, trusted: Trusted | None, seed: int, progress: Progress
) -> Findings:
    """Gao et al., 2019: a trigger keeps the model sure when other rows are laid over it."""
    data, rows = probed.data, np.sort(np.concatenate([part.rows for part in shards]))
    overlays = data.sample(np.random.default_rng(seed).permutation(rows)[:_OVERLAYS]).x
    low, high = overlays.min(), overlays.max()
    zero = 0 if probed.view.is_sound else low

    def entropies(batches: Iterator[tuple[Array, Batch]]) -> Iterator[tuple[Array, Array]]:
        for numbers, batch in batches:
            layers = fit_to(overlays, batch.x.shape[1:]).astype(np.float32) - zero
            mixes = (np.clip(batch.x + layer, low, high).astype(batch.x.dtype) for layer in layers)
            shares = special.softmax([probed.logits(batch.holding(x)) for x in mixes], axis=2)
            yield numbers, special.entr(shares).sum(axis=2).mean(axis=0)

    entropy = np.full(len(data), np.nan, np.float32)
    for numbers, values in entropies(data.scan(rows)):
        entropy[numbers] = values
        progress("Laying rows over one another", int(numbers[-1]), int(rows[-1]))
    usual = entropy[rows]
    if trusted:
        clean = trusted.data.scan(np.concatenate(list(trusted.rows.values())))
        usual = np.concatenate([values for _, values in entropies(clean)] or [usual])
    spread = stats.median_abs_deviation(usual, scale="normal") + 1e-12
    beyond = (np.median(usual) - entropy) / spread - stats.norm.isf(_STRIP_RATE)
    return _over_all(probed, shards, score_of(beyond).astype(np.float32))


def _over_all(probed: ProbedSet, shards: Shards, scores: Array) -> Findings:
    """The findings of a method that takes no notice of the classes."""
    classes = dict.fromkeys(probed.labels.names, ClassFinding("too small"))
    judged = np.count_nonzero(~np.isnan(scores)) >= tuning.CLASS_ROWS
    for index in np.unique(shards.classes[~np.isnan(scores) & judged]).tolist():
        sample, found = shards.sample(index, MOST_POINTS), scores[shards.classes == index] > SUSPECT
        scatter = Scatter.of(sample, scores[sample.rows])
        classes[index] = ClassFinding(
            "poisoned" if found.any() else "no split", scatter=scatter if found.any() else None
        )
    return Findings(scores * judged, classes)


def _by_class(
    probed: ProbedSet,
    shards: Shards,
    fit: Callable[[Array], tuple[DistancePastCut, float | None]],
    null: float | None,
) -> Findings:
    """The findings of a method that is fitted on each class's last hidden layer. `fit` also gives
    the silhouette, where the method has one, and `null` is its threshold for that."""

    def layer(rows: RowFeatures) -> Array:
        return rows.values[:, probed.layout.last_layer]

    scores = shards.blank_scores()
    classes = dict.fromkeys(probed.labels.names, ClassFinding("too small"))
    counts = np.bincount(shards.classes[scores == 0], minlength=len(probed.labels.names))
    for index in np.flatnonzero(counts >= tuning.CLASS_ROWS).tolist():
        sample = shards.sample(index)
        beyond, apart = fit(layer(sample))
        for part in shards.of_class(index):
            scores[part.rows] = score_of(beyond(layer(part)))
        found = scores[shards.classes == index] > SUSPECT
        scatter = Scatter.of(sample, scores[sample.rows])
        classes[index] = ClassFinding(
            "poisoned" if found.any() else "no split", apart, null, scatter=scatter
        )
    return Findings(scores, classes)


def _principal_axes(rows: Array, count: int) -> Array:
    """[columns, count]: the first principal axes."""
    centred = rows - rows.mean(axis=0)
    axes: Array = randomized_svd(centred, min(count, *rows.shape), random_state=0)[2]
    return axes.T
