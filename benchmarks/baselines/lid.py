"""Each layer's local intrinsic dimensionality (Ma et al., 2018).

The reference minibatch is fixed, and never holds a row's own clean original, which the paper's
does and no deployed detector's could. Cross-validation chooses the number of neighbours, and
between whole layers, as in the paper, and channel means, as in Lee et al. (2018). The regression
reads the estimates' logarithms, and has no noisy rows among its clean ones.
"""

from itertools import product

import numpy as np

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, channel_means, in_chunks
from benchmarks.baselines.learning import Logistic, sample_attacked, sources, spread
from nccr.detector.tensors import Array

_REFERENCE = 100
_NEIGHBOURS = (10, 20, 40, 80)


def _whole(layer: Array) -> Array:
    return layer.reshape(len(layer), -1)


_VIEWS = (_whole, channel_means)


class Lid:
    passes = 1.0

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork.tapped(lesson.model)
        chosen = spread(len(lesson.clean), _REFERENCE)
        self._references = [
            [_Reference(layer) for layer in self._model.pooled(lesson.clean[chosen], view)]
            for view in _VIEWS
        ]
        rows = sample_attacked(lesson.attacked)
        rows = rows[~np.isin(sources(rows, lesson.clean), chosen)]
        clean = in_chunks(self._features, np.delete(lesson.clean, chosen, axis=0))
        attacked = in_chunks(self._features, rows)
        heads = {
            (view, k): Logistic(clean[:, view, k], attacked[:, view, k])
            for view, k in product(range(len(_VIEWS)), range(len(_NEIGHBOURS)))
        }
        (self._view, self._k), self._head = max(heads.items(), key=lambda item: item[1].auroc)

    def score(self, x: Array) -> Array:
        return self._head(in_chunks(self._features, x)[:, self._view, self._k])

    def _features(self, x: Array) -> Array:
        """[n, views, neighbour counts, layers]."""
        layers = self._model.layers(x)
        found = []
        for view, references in zip(_VIEWS, self._references, strict=True):
            pairs = zip(references, layers, strict=True)
            distances = np.stack([own.distances(view(layer)) for own, layer in pairs], axis=1)
            found.append(np.stack([estimate(distances, k) for k in _NEIGHBOURS], axis=1))
        logs: Array = np.log(np.stack(found, axis=1))
        return logs


def estimate(distances: Array, neighbours: int) -> Array:
    """The maximum-likelihood dimension, from distances along the last axis."""
    nearest = np.sort(distances, axis=-1)[..., :neighbours]
    dimension: Array = 1 / (np.log(nearest[..., -1:] / nearest).mean(axis=-1) + 1e-9)
    return dimension


class _Reference:
    def __init__(self, rows: Array) -> None:
        # Centred, so that float32 loses little when the squares are subtracted.
        self._centre = rows.mean(axis=0)
        self._rows = rows - self._centre
        self._squares = np.square(self._rows).sum(axis=1)

    def distances(self, rows: Array) -> Array:
        rows = rows - self._centre
        squares = np.square(rows).sum(axis=1)[:, None] + self._squares - 2 * (rows @ self._rows.T)
        distances: Array = np.sqrt(np.maximum(squares, 1e-12), dtype=np.float64)
        return distances
