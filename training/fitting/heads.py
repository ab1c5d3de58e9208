"""From the readings of clean, harmless and attacked rows to a scorer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...detector.features import FeatureMap
from ...detector.graph.load import Model
from ...detector.heads.base import Head
from ...detector.heads.margin import MarginHead
from ...detector.heads.range import RangeGate
from ...detector.probe.model_spec import ModelSpec
from ...detector.probe.statistics import LayerStatistics
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from .clean_heads import fit_feature_map, fit_novelty
from .profile import MIN_ROWS_PER_CLASS, fit_profile
from .tails import scale_head

MIN_SUCCESSES = 20


@dataclass(frozen=True)
class Evidence:
    training: LayerStatistics
    tuning: LayerStatistics
    harmless: Sequence[LayerStatistics]
    """Changed versions of the training rows."""
    attacked: Sequence[LayerStatistics]
    """Their successful attacks. Empty where there are no gradients."""


def fit_scorer(
    evidence: Evidence,
    model: Model,
    model_spec: ModelSpec,
    gate: RangeGate,
    rng: np.random.Generator,
) -> tuple[Scorer, list[str]]:
    """Also returns a note on each head that lacked data."""
    training = evidence.training
    features = fit_feature_map(training, model_spec.taps)
    negatives = _vectors(features, [training, *evidence.harmless])
    heads: dict[str, Head] = {}
    notes = []
    if evidence.attacked:
        positives = _vectors(features, evidence.attacked)
        if len(positives) >= MIN_SUCCESSES:
            heads["attack"] = _learn_attacks(negatives, positives, features, rng)
        else:
            notes.append(
                f"The attack head is off: only {len(positives)} attacks succeeded, and it needs "
                f"{MIN_SUCCESSES} to learn from."
            )
    heads |= {"margin": MarginHead(), "novelty": fit_novelty(negatives[:, : features.neurons])}
    if profile := fit_profile(features.apply(training), model, model_spec):
        heads["profile"] = profile
    else:
        notes.append(
            "The profile head, which finds backdoor triggers, is off: it needs "
            f"{MIN_ROWS_PER_CLASS * model_spec.classes} training rows for {model_spec.classes} "
            f"classes, and had {len(training)}."
        )
    tails = features.apply(evidence.tuning)
    scaled = tuple(scale_head(name, head, tails) for name, head in heads.items())
    return Scorer(features, scaled, gate), notes


def _learn_attacks(
    negatives: Array, positives: Array, features: FeatureMap, rng: np.random.Generator
) -> Head:
    from ...toolkit.attacks.base import seeded  # These import torch.
    from .mlp import train_mlp

    with seeded(rng):
        return train_mlp(negatives, positives, features.neurons)


def _vectors(features: FeatureMap, parts: Sequence[LayerStatistics]) -> Array:
    vectors = features.apply(LayerStatistics.join(parts)).vector
    finite: Array = vectors[np.isfinite(vectors).all(axis=1)]
    return finite
