"""STRIP (Gao et al., 2019): a trigger keeps the model sure when other pictures are laid over it.

Pictures are added and clipped, which leaves a trigger at full strength. Every row meets the same
sixteen overlays, where the paper draws a hundred.
"""

import numpy as np
from scipy.special import entr, softmax

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, in_chunks
from benchmarks.baselines.learning import spread
from nccr.detector.tensors import Array

_OVERLAYS = 16


class Strip:
    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)
        # Spread over the classes, so that the rows of no one class look sure.
        by_class = np.argsort(lesson.labels, kind="stable")
        self._overlays = lesson.clean[by_class[spread(len(by_class), _OVERLAYS)]]
        self.passes = float(len(self._overlays))

    def score(self, x: Array) -> Array:
        return -in_chunks(self._entropy, x)

    def _entropy(self, x: Array) -> Array:
        logits = [self._model.logits(np.clip(x + overlay, 0, 1)) for overlay in self._overlays]
        entropy: Array = entr(softmax(logits, axis=2)).sum(axis=2).mean(axis=0)
        return entropy
