"""One minus the top softmax (Hendrycks and Gimpel, 2017).

It is given as log-odds, which rank rows alike and never round to a tie.
"""

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, log_odds
from nccr.detector.tensors import Array


class Confidence:
    passes = 1.0

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)

    def score(self, x: Array) -> Array:
        logits = self._model.logits(x)
        return -log_odds(logits, logits.argmax(axis=1))
