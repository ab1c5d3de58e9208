"""Each layer's Mahalanobis distance to the nearest class (Lee et al., 2018).

It reads every layer, where the paper reads about five. Input preprocessing is left out: it takes
a gradient and another pass for each layer. The Gaussians come from the lesson's rows, not the
model's training set, so their covariance is shrunk. The regression reads the distances'
logarithms, and has no noisy rows among its clean ones.
"""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, channel_means
from benchmarks.baselines.learning import Logistic, sample_attacked, sources
from nccr.detector.tensors import Array

_FOLDS = 5


class Mahalanobis:
    passes = 1.0

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork.tapped(lesson.model)
        rows = sample_attacked(lesson.attacked)
        clean, attacked = (self._model.pooled(x, channel_means) for x in (lesson.clean, rows))
        fold = np.arange(len(lesson.clean)) % _FOLDS
        attacked_fold = fold[sources(rows, lesson.clean)]
        # A row is nearer to Gaussians that were fitted on it than a new row will be.
        of_clean, of_attacked = [], []
        for k in range(_FOLDS):
            others = [Gaussians(layer[fold != k], lesson.labels[fold != k]) for layer in clean]
            of_clean.append(_features(others, clean)[fold == k])
            of_attacked.append(_features(others, attacked)[attacked_fold == k])
        self._head = Logistic(np.vstack(of_clean), np.vstack(of_attacked))
        self._gaussians = [Gaussians(layer, lesson.labels) for layer in clean]

    def score(self, x: Array) -> Array:
        return self._head(_features(self._gaussians, self._model.pooled(x, channel_means)))


class Gaussians:
    """One for each class, with a covariance in common."""

    def __init__(self, features: Array, labels: Array) -> None:
        classes, index = np.unique(labels, return_inverse=True)
        means = np.stack([features[labels == c].mean(axis=0, dtype=np.float64) for c in classes])
        residuals = features - means[index]
        # Scaled first, or the shrinkage would drown the faint channels.
        scale = residuals.std(axis=0)
        scale += 1e-3 * scale.mean()
        covariance, _ = ledoit_wolf(residuals / scale, assume_centered=True)
        variances, axes = np.linalg.eigh(covariance)
        self._whiten = axes / np.sqrt(variances + 1e-9) / scale[:, None]
        self._means = means @ self._whiten

    def distance(self, features: Array) -> Array:
        """Squared, to the nearest class."""
        squared: Array = cdist(features @ self._whiten, self._means, "sqeuclidean").min(axis=1)
        return squared


def _features(gaussians: list[Gaussians], layers: list[Array]) -> Array:
    distances = [own.distance(layer) for own, layer in zip(gaussians, layers, strict=True)]
    logs: Array = np.log1p(np.column_stack(distances))
    return logs
