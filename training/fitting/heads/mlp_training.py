"""Train a small MLP in torch, and hand it over as plain arrays."""

import numpy as np
import torch
from torch import nn

from ....detector.heads.mlp import MlpHead
from ....detector.tensors import Array
from .principal_axes import PrincipalAxes

_HIDDEN = 32
_STEPS, _NEGATIVES_PER_STEP, _POSITIVES_PER_STEP = 1500, 96, 96
_LEARNING_RATE = 2e-3
_COMPONENTS, _DAMPING = 256, 0.3


def train_mlp(
    negatives: Array, positives: Array, *, dropout: float = 0.2, whiten: bool = True
) -> MlpHead:
    """Both are [rows, width] feature vectors. It draws on torch's global generator."""
    whitener = _Whitener(negatives, whiten)
    first, second = nn.Linear(negatives.shape[1], _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN)
    last = nn.Linear(_HIDDEN, 1)
    network = nn.Sequential(nn.Dropout(dropout), first, nn.ReLU(), second, nn.ReLU(), last)
    _optimise(network, *(torch.tensor(whitener.apply(part)) for part in (negatives, positives)))

    def array(parameter: torch.Tensor) -> Array:
        return parameter.detach().numpy()

    weights, bias = whitener.fold(array(first.weight), array(first.bias))
    return MlpHead.of(
        weights, bias, array(second.weight), array(second.bias), array(last.weight[0])
    )


def _optimise(network: nn.Module, negatives: torch.Tensor, positives: torch.Tensor) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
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
    """Shrinks the few directions in which harmless rows vary most, which would drown the rest."""

    def __init__(self, rows: Array, whiten: bool) -> None:
        """Without `whiten`, it only standardises each column."""
        self._found = PrincipalAxes.of(rows, _COMPONENTS if whiten else 1)
        self._shrink = whiten * (1 - np.sqrt(_DAMPING / (self._found.variances + _DAMPING)))
        self._scale = _DAMPING**0.5 if whiten else 1

    def apply(self, rows: Array) -> Array:
        return self._damp((rows - self._found.mean) / self._found.deviation)

    def fold(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """A layer on raw features that equals this layer on whitened ones."""
        folded = self._damp(weights) / self._found.deviation  # The damping matrix is symmetric.
        return folded, bias - folded @ self._found.mean

    def _damp(self, rows: Array) -> Array:
        axes = self._found.axes
        damped: Array = (rows - (rows @ axes.T * self._shrink) @ axes) / self._scale
        return damped.astype(np.float32)
