"""Fit the test that decides whether a flagged row is called adversarial or atypical."""

import numpy as np

from ...detector.features import Features
from ...detector.probe.statistics import LayerStatistics
from ...detector.reasons import AttackLikeness
from ...detector.scorer import ScaledHead
from .heads.base import TrainingExamples, finite_vectors
from .heads.novelty import novelty_among

_ATTACKS_WITHIN, _CLEAN_BELOW = 0.92, 0.95
"""Chosen on four backdoored ResNet-20s, none of which the benchmark reports on."""
_SET_ASIDE = 4
"""One attack in this many sets the limit, since a model's own rows all lie close to it."""


def fit_likeness(
    examples: TrainingExamples, attack: ScaledHead, tuning: Features
) -> AttackLikeness:
    attacked = LayerStatistics.join(examples.attacked)
    aside = np.arange(len(attacked)) % _SET_ASIDE == 0
    vectors = finite_vectors(examples.features(attacked[~aside]))
    novelty = novelty_among(vectors[:, : examples.feature_map.neurons])
    distances = novelty.score(examples.features(attacked[aside])).numpy()
    scores = (attack.head.score(tuning).numpy() - attack.tail_start) / attack.tail_scale
    furthest = np.quantile(distances[np.isfinite(distances)], _ATTACKS_WITHIN)
    limits = (np.array(each, np.float32) for each in (furthest, np.quantile(scores, _CLEAN_BELOW)))
    return AttackLikeness(novelty.mean, novelty.deviation, novelty.axes, *limits)
