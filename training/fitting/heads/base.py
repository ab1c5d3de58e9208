"""What a head's fitter is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.features import FeatureMap, Features
from ....detector.heads.base import Head
from ....detector.probe.statistics import LayerStatistics
from ....detector.table import TableColumns
from ....detector.tensors import Array
from ....toolkit.classifier import Classifier


class TooFewExamplesError(Exception):
    """A head cannot be fitted, and is left out. Its message, if it has one, becomes a warning."""


@dataclass(frozen=True)
class TrainingExamples:
    """The probe's statistics of the rows that heads learn from."""

    classifier: Classifier
    feature_map: FeatureMap
    clean: LayerStatistics
    harmless: Sequence[LayerStatistics]
    """The clean rows again, with each harmless change."""
    attacked: Sequence[LayerStatistics]
    """The successes of each attack on them. Empty where the model has no gradients."""
    rng: np.random.Generator
    has_encoder: bool = False
    """Whether the second opinion is an encoder's, and so owes nothing to the model's weights."""
    table: TableColumns | None = None
    marked_attacks: Sequence[LayerStatistics] = ()
    """What a reviewer called attacks. Triggers are among them, so they do not shape the reasons."""

    def features(self, *parts: LayerStatistics) -> Features:
        """What a head reads of these rows. Call `numpy` on any of its symbols to get an array."""
        seen = LayerStatistics.join(parts).symbols()
        return self.feature_map.apply(seen, self.classifier.model_spec.classes)

    @cached_property
    def negatives(self) -> Array:
        """The feature vectors of the clean and the harmless rows."""
        return finite_vectors(self.features(self.clean, *self.harmless))


@dataclass(frozen=True)
class HeadFitter:
    """How `fit` makes one head."""

    name: str
    """What reports call the head."""
    fit: Callable[[TrainingExamples], Head]
    weight: float = 1
    """Its part of the false-alarm rate, relative to the other heads'."""
    clean_pass: bool = False
    """Whether it reads only the logits and the last activations, and so can join a screen."""
    weight_with_encoder: float | None = None
    """Its part where the second opinion is an encoder's, if that differs."""

    def weight_for(self, examples: TrainingExamples) -> float:
        return (examples.has_encoder and self.weight_with_encoder) or self.weight


def finite_vectors(features: Features) -> Array:
    vectors = features.vector.numpy()
    return np.asarray(vectors[np.isfinite(vectors).all(axis=1)])
