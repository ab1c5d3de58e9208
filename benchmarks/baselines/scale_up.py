"""SCALE-UP (Guo et al., 2023): a triggered row keeps its label when its pixels are multiplied.

This is the data-limited form, which standardises the consistency within each class. Five scales
give only six scores, so ties are broken by the probability that the label keeps.
"""

import numpy as np
from scipy.special import expit

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, in_chunks, log_odds
from nccr.detector.tensors import Array

_SCALES = (3, 5, 7, 9, 11)
_LEAST_DEVIATION = 1 / len(_SCALES)
"""One scale's worth. Without it, a class whose few rows all agree would divide by nothing."""


class ScaleUp:
    passes = 1.0 + len(_SCALES)

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)
        logits = self._model.logits(lesson.clean)
        labels = logits.argmax(axis=1)
        kept = self.consistency(lesson.clean, labels)
        groups = [kept[labels == c] if c in labels else kept for c in range(logits.shape[1])]
        self._means = np.array([group.mean() for group in groups])
        self._deviations = np.array([max(group.std(), _LEAST_DEVIATION) for group in groups])

    def score(self, x: Array) -> Array:
        labels = self._model.logits(x).argmax(axis=1)
        excess = self.consistency(x, labels) - self._means[labels]
        standardised: Array = excess / self._deviations[labels]
        return standardised

    def consistency(self, x: Array, labels: Array) -> Array:
        """The share of the scales at which each row keeps its label, to within 0.01."""
        kept = np.zeros(len(x))
        for scale in _SCALES:
            logits = self._scaled_logits(x, scale)
            kept += (logits.argmax(axis=1) == labels) + 0.01 * expit(log_odds(logits, labels))
        return kept / len(_SCALES)

    def _scaled_logits(self, x: Array, scale: int) -> Array:
        return in_chunks(lambda chunk: self._model.logits(np.clip(chunk * scale, 0, 1)), x)
