"""An attack on the model and the detector together.

Until a row fools the model, only its lead counts: the heads punish a narrow margin, and would
hold it back from the boundary. From then on each head is pushed towards a typical clean score,
and not just under the threshold, which is what carries over to another bundle.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import cos, pi

import torch
from torch import Tensor
from torch.nn import functional

from .base import Method, Network
from .queries import margin_loss, random_targets

# As shares of epsilon. Each restart begins at the first and falls to the second.
_FIRST_STEP, _LAST_STEP = 0.5, 0.01
_MOMENTUM, _MEMORY = 0.8, 0.95
_LEAD_SHARE, _LEAD_WEIGHT = 0.15, 12.0


@dataclass(frozen=True)
class TypicalScores:
    """The median scores and margin of clean rows, under the bundle that the attacker holds."""

    scores: Tensor
    """[heads]."""
    margin: float


def adaptive(
    *,
    epsilon: float,
    typical: TypicalScores,
    steps: int = 100,
    passing: float | None = None,
    aims: Sequence[slice] = (),
    targeted: bool = False,
) -> Method:
    """An L-infinity attack on a model that gives each head's score, and then the logits.

    An attacker who holds the real bundle knows the `passing` score. They stop when a row is under
    it, and try again from a random start with the rows that are not. `aims` says which heads each
    try attacks, if not all. If `targeted`, a row has fooled the model only once it reaches a class
    that was drawn for it at random.
    """
    tries = aims or [slice(None)] * (1 if passing is None else 2)

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        heads, goals = len(typical.scores), classes
        if targeted:
            goals = random_targets(lambda unit, rows=None: model(unit, rows)[:, heads:], x, classes)

        def objective(aim: slice, unit: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            answer = model(unit, rows)
            lead = margin_loss(answer[:, heads:], goals[rows]) * (-1 if targeted else 1)
            scores = answer[:, :heads][:, aim]
            strangeness = functional.softplus(scores - typical.scores[aim]).sum(dim=1)
            shortfall = functional.relu(_LEAD_SHARE - lead / typical.margin)
            loss = torch.where(lead > 0, strangeness, 0) + _LEAD_WEIGHT * shortfall
            return loss, lead > 0, scores.amax(dim=1)

        found, left = x.clone(), torch.arange(len(x))
        for number, aim in enumerate(tries):
            start = x + bool(number) * epsilon * (2 * torch.rand_like(x) - 1)
            left = _descend(partial(objective, aim), x, start, left, found, epsilon, steps, passing)
        return found

    return method


def _descend(
    objective: Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]],
    x: Tensor,
    start: Tensor,
    rows: Tensor,
    found: Tensor,
    epsilon: float,
    steps: int,
    passing: float | None,
) -> Tensor:
    """Adam within epsilon. Puts each latest success in `found`, and returns the rows left."""
    low, high = (x - epsilon).clamp(min=0), (x + epsilon).clamp(max=1)
    moved, mean, square = start.clamp(low, high), torch.zeros_like(x), torch.zeros_like(x)
    for step in range(steps):
        if not len(rows):
            break
        unit = moved[rows].requires_grad_()
        loss, fooled, score = objective(unit, rows)
        (gradient,) = torch.autograd.grad(loss.sum(), unit)
        found[rows[fooled]] = unit.detach()[fooled]

        # The loss changes its kind, and its scale, whenever a row crosses the boundary.
        gradient = functional.normalize(gradient.nan_to_num(0, 0, 0).flatten(1), eps=1e-30).view_as(
            unit
        )
        mean[rows] = mean[rows].lerp(gradient, 1 - _MOMENTUM)
        square[rows] = square[rows].lerp(gradient**2, 1 - _MEMORY)
        spread = (square[rows] / (1 - _MEMORY ** (step + 1))).sqrt() + 1e-8
        size = _LAST_STEP + (_FIRST_STEP - _LAST_STEP) * (1 + cos(pi * step / steps)) / 2
        change = epsilon * size * mean[rows] / (1 - _MOMENTUM ** (step + 1)) / spread
        moved[rows] = (unit.detach() - change).clamp(low[rows], high[rows])
        if passing is not None:
            rows = rows[~(fooled & (score < passing))]
    return rows
