"""Fit the attack head."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from ....detector.heads.mlp import MlpHead
from ....detector.tensors import Array
from .base import TooFewExamplesError, TrainingExamples, finite_vectors

FEWEST_SUCCESSES = 20
_DROPOUT = 0.35
"""On ResNet-20 it caught more than 0.05 or 0.2. The few numbers about the logits need none."""


def fit_attack_head(examples: TrainingExamples) -> MlpHead:
    """Two networks, trained apart and then laid side by side as one.

    The second reads only the logits. It does better on minimal and unseen attacks, since among all
    the neurons a network finds easier clues.
    """
    positives = attack_vectors(examples, lambda *parts: finite_vectors(examples.features(*parts)))
    from ....toolkit.attacks.base import seeded  # These import torch.
    from .mlp_training import train_mlp

    negatives, neurons = examples.negatives, examples.feature_map.neurons
    with seeded(examples.rng):
        whole = train_mlp(negatives, positives, dropout=_DROPOUT)
        logits = train_mlp(negatives[:, neurons:], positives[:, neurons:], dropout=0)
    widened = replace(logits, weights_1=np.pad(logits.weights_1, ((0, 0), (neurons, 0))))
    return side_by_side([whole, widened])


def attack_vectors(examples: TrainingExamples, vectors: Callable[..., Array]) -> Array:
    """What `vectors` makes of the attacks' statistics, if there are enough to learn from."""
    if not examples.attacked:
        raise TooFewExamplesError  # `fit` has already said why there are none.
    positives = vectors(*examples.attacked, *examples.marked_attacks)
    if len(positives) < FEWEST_SUCCESSES:
        raise TooFewExamplesError(
            f"The attack head is off: only {len(positives)} attacks succeeded, and it needs "
            f"{FEWEST_SUCCESSES} to learn from."
        )
    return positives


def side_by_side(networks: Sequence[MlpHead]) -> MlpHead:
    """One network whose score is the sum of theirs."""
    return MlpHead(
        np.vstack([each.weights_1 for each in networks]),
        np.hstack([each.floor_1 for each in networks]),
        block_diag(*(each.weights_2 for each in networks)),
        np.hstack([each.floor_2 for each in networks]),
        np.hstack([each.weights_3 for each in networks]),
    )
