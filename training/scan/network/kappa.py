"""Cohen's kappa: how far a network's answers agree with the labels, where 0 is chance."""

import numpy as np

from ....detector.tensors import Array


def kappa_of(labels: Array, answers: Array) -> float:
    """For answers that number the classes as the labels do."""
    classes = int(max(labels.max(), answers.max())) + 1
    pairs = np.bincount(labels, minlength=classes) @ np.bincount(answers, minlength=classes)
    return kappa_of_shares(float(np.mean(labels == answers)), float(pairs) / len(labels) ** 2)


def kappa_of_shares(agreeing: float, by_chance: float) -> float:
    return float((agreeing - by_chance) / max(1 - by_chance, 1e-9))
