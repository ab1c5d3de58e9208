"""Score tests by how much retraining on them could teach the model."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....detector.tensors import Array
from ....toolkit.attacks.base import batch_rows


@dataclass(frozen=True)
class LossScores:
    """For each test, RobOT's zero-order and first-order loss, and DeepGini's impurity."""

    zol: Array
    fol: Array
    gini: Array


def loss_scores(
    logits_of: Callable[[Tensor], Tensor],
    tests: Array,
    seeds: Array,
    y: Array,
    epsilon: float,
    norm: str,
) -> LossScores:
    """The rows are in unit space. The L2 ball is the one through the L-infinity ball's corners."""
    parts, step = [], batch_rows(tests)
    for rows in (slice(start, start + step) for start in range(0, len(tests), step)):
        x = torch.tensor(tests[rows], requires_grad=True)
        logits = logits_of(x).double()
        zol = functional.cross_entropy(logits, torch.tensor(y[rows]), reduction="none")
        gradient = torch.autograd.grad(zol.sum(), x)[0].flatten(1).nan_to_num().double()
        if norm == "l2":
            fol = epsilon * sqrt(gradient.shape[1]) * gradient.norm(dim=1)
        else:
            change = (x - torch.tensor(seeds[rows])).flatten(1)
            fol = epsilon * gradient.abs().sum(dim=1) - (change * gradient).sum(dim=1)
        gini = 1 - logits.softmax(dim=1).square().sum(dim=1)
        parts.append(torch.stack([zol, fol, gini]).detach().numpy())
    return LossScores(*np.hstack(parts))
