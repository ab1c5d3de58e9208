"""Fit the novelty head."""

import numpy as np

from ....detector.heads.novelty import NoveltyHead
from ....detector.tensors import Array
from .base import TrainingExamples
from .principal_axes import PrincipalAxes

_AXES, _LEAST_VARIANCE = 128, 0.02


def fit_novelty_head(examples: TrainingExamples) -> NoveltyHead:
    return novelty_among(examples.negatives[:, : examples.feature_map.neurons])


def novelty_among(rows: Array) -> NoveltyHead:
    found = PrincipalAxes.of(rows, _AXES)
    spherical = max(found.remainder, _LEAST_VARIANCE)
    not_counted = 1 - spherical / np.maximum(found.variances, spherical)
    axes = np.ascontiguousarray(found.axes * np.sqrt(not_counted)[:, None], np.float32)
    return NoveltyHead(found.mean, found.deviation, axes)
