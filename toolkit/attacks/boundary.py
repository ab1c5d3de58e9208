"""HopSkipJump's two searches, from labels alone: for the decision boundary, and its normal."""

from collections.abc import Callable
from math import sqrt

import torch
from torch import Tensor

from ..data.domain import STEPS

Fooled = Callable[[Tensor], Tensor]
"""Takes variants of one row, and tells for each whether the model gives it another class."""

_CANDIDATES = 6
_NOISE_DRAWS = 16
_BISECTIONS = 7


def find_start(fooled: Fooled, row: Tensor, others: Tensor) -> Tensor | None:
    """The nearest fooling blend of `row` with noise or with one of `others`, if there is one."""
    nearest = others[(others - row).flatten(1).norm(dim=1).argsort()[:_CANDIDATES]]
    for _ in range(_NOISE_DRAWS):
        candidates = torch.cat([nearest, torch.rand(_CANDIDATES, *row.shape)])
        far = candidates[fooled(candidates)]
        if len(far):
            break
        nearest = nearest[:0]
    else:
        return None
    near = row.expand_as(far).clone()
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        across = fooled(middle)
        far[across], near[~across] = middle[across], middle[~across]
    start: Tensor = far[(far - row).flatten(1).norm(dim=1).argmin()]
    return start


def estimate_normal(
    fooled: Fooled, point: Tensor, *, radius: float, probes: int, eight_bit: bool
) -> Tensor:
    """The unit direction across the boundary at `point`, from probes at an L2 `radius`."""
    sigma = radius / sqrt(point.numel())
    noise = torch.randn(probes, *point.shape)
    if eight_bit:
        # It is the rounded point that lies on the boundary, and only whole steps leave it.
        point = (point * STEPS).round() / STEPS
        offsets = (noise * max(sigma * STEPS, 0.5)).round() / STEPS
    else:
        offsets = noise * sigma
    variants = (point + offsets).clamp(0, 1)
    votes = 2.0 * fooled(variants) - 1
    if votes.min() < votes.max():
        votes -= votes.mean()
    normal = torch.einsum("n,n...->...", votes, variants - point)
    direction: Tensor = normal / normal.norm().clamp(min=1e-30)
    return direction
