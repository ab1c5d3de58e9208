"""The Jacobian saliency map attack (Papernot et al., 2016), which saturates a few values.

The paper searches all pairs of values at each step. This takes the most salient single values
instead, in either direction, so that a step costs two backward passes at any input size.
"""

from itertools import pairwise
from math import ceil

import torch
from torch import Tensor

from .base import Method, Network
from .queries import random_targets


def jsma(*, max_share: float = 0.1, steps: int = 40) -> Method:
    """Aim at a random other class, changing at most `max_share` of the values."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        flat = x.flatten(1).clone()
        free = torch.ones_like(flat, dtype=torch.bool)
        targets = random_targets(model, x, classes)
        active = torch.arange(len(x))
        for picks in _schedule(ceil(max_share * flat.shape[1]), steps):
            rows = flat[active].requires_grad_()
            logits = model(rows.reshape(-1, *x.shape[1:]), active)
            unfinished = logits.argmax(dim=1) != targets[active]
            if not unfinished.any():
                break
            saliency, ends = _saliency(logits, rows, targets[active])
            best = (saliency * free[active]).topk(picks, dim=1)
            row, rank = torch.nonzero(unfinished[:, None] & (best.values > 0), as_tuple=True)
            column = best.indices[row, rank]
            flat[active[row], column] = ends[row, column]
            free[active[row], column] = False
            active = active[unfinished]
        return flat.reshape(x.shape)

    return method


def _schedule(total: int, steps: int) -> list[int]:
    """How many values each step changes: few at first, so that easy rows stay sparse."""
    totals = sorted({ceil(total * (step / steps) ** 2) for step in range(steps + 1)})
    return [after - before for before, after in pairwise(totals)]


def _saliency(logits: Tensor, rows: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each value's saliency for the target, and the end of the range to which it should move."""
    target = logits.gather(1, targets[:, None])
    others = logits.scatter(1, targets[:, None], -torch.inf).logsumexp(dim=1)
    (target_gradient,) = torch.autograd.grad(target.sum(), rows, retain_graph=True)
    (others_gradient,) = torch.autograd.grad(others.sum(), rows)
    if logits.shape[1] == 2:  # Only the difference counts, and one logit may be a constant.
        target_gradient, others_gradient = (
            target_gradient - others_gradient,
            others_gradient - target_gradient,
        )
    ends = (target_gradient > 0).float()
    room = (ends - rows.detach()).abs()
    return (-target_gradient * others_gradient).clamp(min=0) * room**2, ends
