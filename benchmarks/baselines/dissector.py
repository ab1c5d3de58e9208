"""Dissector (Wang et al., 2020): do linear sub-models on inner layers back the model's answer?

The sub-models learn from the lesson's rows, not the model's training set, so they read feature
maps that are pooled to 4 by 4. The lesson chooses among the paper's three growths of weight.
"""

import numpy as np
import torch
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, in_chunks, split
from benchmarks.baselines.learning import auroc, sample_attacked, sources, spread
from nccr.detector.tensors import Array

_SUB_MODELS, _SIDE = 6, 4


class Dissector:
    passes = 1.0

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork.tapped(lesson.model)
        clean = self._model.pooled(lesson.clean, _pool)
        # The first layer is passed over, if there are enough: it says next to nothing of the class.
        self._depths = spread(len(clean) - 1, _SUB_MODELS + 1)[-_SUB_MODELS:]

        held = np.arange(len(lesson.clean)) % 4 == 0
        self._train([layer[~held] for layer in clean], lesson.labels[~held])
        rows = sample_attacked(lesson.attacked)
        rows = rows[held[sources(rows, lesson.clean)]]
        of_clean = self._profile([layer[held] for layer in clean])
        of_attacked = self._profile(self._model.pooled(rows, _pool))
        order = np.arange(1.0, of_clean.shape[1] + 1)
        growths = [weights / weights.sum() for weights in (order, np.log1p(order), np.exp(order))]
        self._weights: Array = max(growths, key=lambda w: auroc(of_clean @ w, of_attacked @ w))
        self._train(clean, lesson.labels)

    def score(self, x: Array) -> Array:
        """One minus the profile validity score."""
        profile = in_chunks(lambda chunk: self._profile(self._model.pooled(chunk, _pool)), x)
        return profile @ self._weights

    def _train(self, layers: list[Array], labels: Array) -> None:
        self._sub_models = [
            make_pipeline(StandardScaler(), LogisticRegression(C=0.03, tol=1e-3, max_iter=300))
            for _ in self._depths
        ]
        for depth, sub_model in zip(self._depths, self._sub_models, strict=True):
            sub_model.fit(layers[depth], labels)

    def _profile(self, layers: list[Array]) -> Array:
        """[n, snapshots]. The last snapshot is the model's own."""
        logits = layers[-1].astype(np.float64)
        snapshots = []
        for depth, sub_model in zip(self._depths, self._sub_models, strict=True):
            snapshot = np.full_like(logits, -np.inf)
            chances = sub_model.predict_proba(layers[depth].astype(np.float64))
            snapshot[:, sub_model.classes_] = np.log(chances + 1e-300)
            snapshots.append(snapshot)
        labels = logits.argmax(axis=1)
        return np.column_stack([invalidity(each, labels) for each in [*snapshots, logits]])


def invalidity(logits: Array, labels: Array) -> Array:
    """One minus the snapshot validity.

    Both of the paper's cases come to p / (p + q), for the label's p and its best rival's q.
    """
    own, others = split(logits, labels)
    share: Array = expit(others.max(axis=1) - own)
    return share


def _pool(layer: Array) -> Array:
    if layer.ndim == 4 and min(layer.shape[2:]) > _SIDE:
        layer = torch.nn.functional.adaptive_avg_pool2d(torch.from_numpy(layer), _SIDE).numpy()
    return layer.reshape(len(layer), -1)
