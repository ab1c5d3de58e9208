"""FAKEBOB (Chen et al., 2021), which fools speaker identification from its scores alone.

This is the untargeted attack on a closed set of speakers, where there is no threshold to estimate.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .base import Method, Model
from .queries import logits_of_variants, rival_lead

_MOMENTUM = 0.9
_PLATEAU = 5
"""The step is halved when this many iterations have gained nothing."""


def fakebob(
    *, budget: float, iterations: int = 200, samples: int = 50, confidence: float = 0
) -> Method:
    """Stay within an L-infinity `budget`, and stop once a rival leads by `confidence`.

    An iteration costs `samples` + 1 queries. A row that runs out comes back at its best.
    """
    if samples < 2 or samples % 2:
        raise ValueError(f"samples must be even and at least 2, got {samples}")

    def climb(leads: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
        low, high = (start - budget).clamp(min=0), (start + budget).clamp(max=1)
        # The paper's spread and step are both 0.001, at a budget of 0.002.
        spread = step = budget / 2
        moved = best = start
        highest = float(leads(start[None]))
        recent, velocity = [highest], torch.zeros_like(start)
        for _ in range(iterations):
            if highest > confidence:
                break
            slope = _estimate_slope(leads, moved, spread, samples)
            velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * slope
            moved = (moved + step * velocity.sign()).clamp(low, high)
            lead = float(leads(moved[None]))
            if lead > highest:
                best, highest = moved, lead
            recent.append(lead)
            if len(recent) > _PLATEAU and lead <= recent[-1 - _PLATEAU]:
                step, recent = step / 2, [lead]
        return best

    def method(model: Model, x: Tensor, classes: Tensor) -> Tensor:
        def leads(row: int, variants: Tensor) -> Tensor:
            logits = logits_of_variants(model, variants, row)
            return rival_lead(logits, classes[row].expand(len(variants)))

        return torch.stack([climb(partial(leads, row), x[row]) for row in range(len(x))])

    return method


def _estimate_slope(
    leads: Callable[[Tensor], Tensor], centre: Tensor, spread: float, samples: int
) -> Tensor:
    """Natural evolution strategies, with each draw of noise tried in both directions."""
    noise = torch.randn(samples // 2, *centre.shape)
    ahead, behind = leads((centre + spread * torch.cat([noise, -noise])).clamp(0, 1)).chunk(2)
    return torch.einsum("n,n...->...", (ahead - behind).nan_to_num(0, 0, 0), noise) / samples
