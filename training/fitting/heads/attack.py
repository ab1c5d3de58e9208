"""Fit the attack head."""

import numpy as np
from scipy.linalg import block_diag

from ....detector.heads.mlp import MlpHead
from .base import TooFewExamplesError, TrainingExamples, finite_vectors

FEWEST_SUCCESSES = 20
_DROPOUT = 0.35
"""On ResNet-20 it caught more than 0.05 or 0.2. The few numbers about the logits need none."""


def fit_attack_head(examples: TrainingExamples) -> MlpHead:
    """Two networks, trained apart and then laid side by side as one.

    The second reads only the logits. It does better on minimal and unseen attacks, since among all
    the neurons a network finds easier clues.
    """
    if not examples.attacked:
        raise TooFewExamplesError  # `fit` has already said why there are none.
    positives = finite_vectors(examples.features(*examples.attacked))
    if len(positives) < FEWEST_SUCCESSES:
        raise TooFewExamplesError(
            f"The attack head is off: only {len(positives)} attacks succeeded, and it needs "
            f"{FEWEST_SUCCESSES} to learn from."
        )
    from ....toolkit.attacks.base import seeded  # These import torch.
    from .mlp_training import train_mlp

    negatives, neurons = examples.negatives, examples.feature_map.neurons
    with seeded(examples.rng):
        whole = train_mlp(negatives, positives, dropout=_DROPOUT)
        logits = train_mlp(negatives[:, neurons:], positives[:, neurons:], dropout=0)
    return MlpHead(
        np.vstack([whole.weights_1, np.pad(logits.weights_1, ((0, 0), (neurons, 0)))]),
        np.hstack([whole.floor_1, logits.floor_1]),
        block_diag(whole.weights_2, logits.weights_2),
        np.hstack([whole.floor_2, logits.floor_2]),
        np.hstack([whole.weights_3, logits.weights_3]),
    )
