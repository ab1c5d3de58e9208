"""Train one MLP head in torch, and hand it over as plain arrays."""

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import nn

from ...detector.heads.mlp import MlpHead
from ...detector.tensors import Array

_HIDDEN = 32
_STEPS, _NEGATIVES_PER_STEP, _POSITIVES_PER_STEP = 1200, 128, 64
_LEARNING_RATE, _DROPOUT = 2e-3, 0.2
_COMPONENTS, _DAMPING = 256, 0.3


def train_mlp(negatives: Array, positives: Array) -> MlpHead:
    """Both are [rows, width] feature vectors. Draws on torch's global generator."""
    whitener = _Whitener(negatives)
    first, second = nn.Linear(negatives.shape[1], _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN)
    last = nn.Linear(_HIDDEN, 1)
    network = nn.Sequential(nn.Dropout(_DROPOUT), first, nn.ReLU(), second, nn.ReLU(), last)
    _optimise(network, *(torch.tensor(whitener.apply(part)) for part in (negatives, positives)))

    def array(parameter: torch.Tensor) -> Array:
        return parameter.detach().numpy()

    weights, bias = whitener.fold(array(first.weight), array(first.bias))
    return MlpHead.of(
        weights, bias, array(second.weight), array(second.bias), array(last.weight[0])
    )


def _optimise(network: nn.Module, negatives: torch.Tensor, positives: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, total_steps=_STEPS)
    truth = torch.cat([torch.zeros(_NEGATIVES_PER_STEP), torch.ones(_POSITIVES_PER_STEP)])
    for _ in range(_STEPS):
        batch = torch.cat(
            [
                negatives[torch.randint(len(negatives), (_NEGATIVES_PER_STEP,))],
                positives[torch.randint(len(positives), (_POSITIVES_PER_STEP,))],
            ]
        )
        optimiser.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(network(batch)[:, 0], truth)
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()


class _Whitener:
    """Damps the few directions in which harmless rows vary most, so that the rest are heard."""

    def __init__(self, rows: Array) -> None:
        self._mean = rows.mean(axis=0)
        deviation = rows.std(axis=0)
        self._deviation = np.maximum(deviation, max(0.1 * float(np.median(deviation)), 1e-3))
        standard = (rows - self._mean) / self._deviation
        _, singular, self._axes = randomized_svd(
            standard, min(_COMPONENTS, *rows.shape), n_iter=2, random_state=0
        )
        self._shrink = 1 - np.sqrt(_DAMPING / (singular**2 / len(rows) + _DAMPING))

    def apply(self, rows: Array) -> Array:
        return self._damp((rows - self._mean) / self._deviation)

    def fold(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """A layer on raw features that equals this layer on whitened ones."""
        folded = self._damp(weights) / self._deviation  # The damping matrix is symmetric.
        return folded, bias - folded @ self._mean

    def _damp(self, rows: Array) -> Array:
        damped: Array = (rows - (rows @ self._axes.T * self._shrink) @ self._axes) / _DAMPING**0.5
        return damped.astype(np.float32)
