"""Fit the tests that decide whether a flagged row is called adversarial or atypical."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from ...detector.features import Features
from ...detector.graph.symbols import Symbol, concat, evaluate
from ...detector.probe.statistics import LayerStatistics
from ...detector.reasons import AttackLikeness
from ...detector.scorer import ATTACK_HEAD, PROFILE_HEAD, ScaledHead, on_common_scale
from ...detector.tensors import Array
from .heads.base import TrainingExamples
from .heads.novelty import novelty_among

_ATTACKS_WITHIN, _ATTACKS_BELOW, _CLEAN_BELOW = 0.95, 0.92, 0.95
"""Chosen on five backdoored models, with rows that the benchmarks do not judge them on."""
_SET_ASIDE = 4
"""One attack in this many sets the limits, since a model's own rows all lie close to it."""
_FEWEST_TO_BOUND = 500
"""Fewer attacks do not show how far attacks spread. With 90, a quarter of fresh PGD lay beyond."""
_INVERSE_PENALTY = 0.01


def fit_likeness(
    examples: TrainingExamples, heads: Sequence[ScaledHead], tuning: Features
) -> AttackLikeness:
    names, neurons = [each.name for each in heads], examples.feature_map.neurons
    features = examples.features(LayerStatistics.join(examples.attacked))
    (readings,) = evaluate(concat(features.vector, on_common_scale(heads, features)))
    readings = readings[np.isfinite(readings).all(axis=1)]
    aside = np.arange(len(readings)) % _SET_ASIDE == 0
    learnt = readings[~aside]

    novelty = novelty_among(learnt[:, :neurons])
    distances = novelty.distance(Symbol.rows(readings[aside])).numpy()
    weights = _trigger_weights(examples, learnt, names)
    attack_scores = on_common_scale(heads, tuning).numpy()[:, names.index(ATTACK_HEAD)]
    limits = (
        np.quantile(distances, _ATTACKS_WITHIN) if len(readings) >= _FEWEST_TO_BOUND else np.inf,
        np.quantile(attack_scores, _CLEAN_BELOW),
        np.quantile(readings[aside] @ weights, _ATTACKS_BELOW),
    )
    return AttackLikeness(
        *(novelty.mean, novelty.deviation, novelty.axes, weights),
        *(np.array(limit, np.float32) for limit in limits),
    )


def _trigger_weights(examples: TrainingExamples, attacks: Array, names: Sequence[str]) -> Array:
    """Sum three signs of a trigger, each in units of its spread among the attacks.

    Its neurons answer the perturbation as a harmless row's do, its class keeps the lead under the
    perturbation, and the profile head finds it unlike that class. No one sign holds for all
    triggers. `attacks` have the feature vector, and then the heads' scores.
    """
    feature_map, width = examples.feature_map, attacks.shape[1]
    neurons, signs = feature_map.neurons, np.zeros((3, width))
    signs[0, :neurons] = _towards_harmless(examples.negatives[:, :neurons], attacks[:, :neurons])
    signs[1, feature_map.noisy_lead_column(examples.classifier.model_spec.classes)] = 1
    if PROFILE_HEAD in names:
        signs[2, width - len(names) + names.index(PROFILE_HEAD)] = 1
    spreads = (attacks @ signs.T).std(axis=0)
    weights: Array = (signs.T / np.where(spreads > 0, spreads, np.inf)).sum(axis=1)
    return weights.astype(np.float32)


def _towards_harmless(harmless: Array, attacks: Array) -> Array:
    """The weights of a linear classifier that scores harmless rows above attacks."""
    rows = np.concatenate([harmless, attacks])
    scaler = StandardScaler().fit(rows)
    classifier = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
    classifier.fit(scaler.transform(rows), np.arange(len(rows)) < len(harmless))
    weights: Array = classifier.coef_[0] / scaler.scale_
    return weights
