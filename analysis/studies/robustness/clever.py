"""CLEVER (Weng et al., 2018): the winning class's margin over its local Lipschitz constant."""

import warnings
from collections.abc import Callable
from math import inf, sqrt

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from ....detector.tensors import Array
from ....toolkit.attacks.base import batch_rows

NORMS = {"L1": 1.0, "L2": 2.0, "Linf": inf}

_DUALS = {1.0: inf, 2.0: 2.0, inf: 1.0}
_FURTHEST = 2
"""The Weibull fit has failed if it ends beyond this many times the largest gradient seen."""


def ball_radius(norm: float, epsilon: float, values: int) -> float:
    """The radius for this norm at which random points lie about as far out as for the others."""
    return {1.0: epsilon * values, 2.0: epsilon * sqrt(values), inf: 2 * epsilon}[norm]


def clever(
    logits_of: Callable[[Tensor], Tensor],
    row: Array,
    norm: float,
    radius: float,
    rng: np.random.Generator,
    *,
    batches: int = 16,
    batch: int = 8,
    runners_up: int = 3,
) -> float:
    """The untargeted score of a unit-space row, against the next best classes, up to `radius`."""
    with torch.no_grad():
        logits = logits_of(torch.tensor(row[None]))[0]
    winner, *others = logits.argsort(descending=True, stable=True)[: 1 + runners_up].tolist()
    offsets = in_ball(batches * batch, row.size, norm, rng).reshape(-1, *row.shape)
    points = torch.tensor(np.clip(row + radius * offsets, 0, 1), dtype=torch.float32)
    gradients: list[list[Tensor]] = [[] for _ in others]
    for part in torch.split(points, batch_rows(row[None])):
        near = logits_of(part.requires_grad_())
        for found, other in zip(gradients, others, strict=True):
            lead = (near[:, winner] - near[:, other]).sum()
            (gradient,) = torch.autograd.grad(lead, part, retain_graph=True)
            found.append(gradient.flatten(1).nan_to_num().norm(_DUALS[norm], dim=1))
    scores = [radius]
    for found, other in zip(gradients, others, strict=True):
        maxima = torch.cat(found).reshape(batches, batch).amax(dim=1).double().numpy()
        if steepest := upper_end(maxima):
            scores.append(float(logits[winner] - logits[other]) / steepest)
    return min(scores)


def in_ball(count: int, values: int, norm: float, rng: np.random.Generator) -> Array:
    """Uniform in the unit ball of this norm."""
    if norm == inf:
        return rng.uniform(-1, 1, (count, values))
    directions = (rng.laplace if norm == 1 else rng.normal)(size=(count, values))
    directions /= np.linalg.norm(directions, norm, axis=1, keepdims=True)
    points: Array = directions * rng.random((count, 1)) ** (1 / values)
    return points


def upper_end(maxima: Array) -> float:
    """The upper end of a reverse Weibull distribution that is fitted to the batches' maxima."""
    top, spread = float(maxima.max()), float(np.ptp(maxima))
    if spread <= 1e-5 * top:  # The model is linear here.
        return top
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            location = stats.weibull_min.fit((top - maxima) / spread, 2, loc=-0.2, scale=0.7)[1]
        except stats.FitError:
            return top
    end = top - float(location) * spread
    return end if top <= end <= _FURTHEST * top else top
