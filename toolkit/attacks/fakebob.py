"""FAKEBOB (Chen et al., 2021), which fools speaker identification from its scores alone.

This is the untargeted attack on a closed set of speakers, where there is no threshold to estimate.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .base import Method, Network
from .queries import logits_of_variants, margin_loss

_MOMENTUM = 0.9
_PLATEAU = 5
"""The step size is halved when this many iterations have gained nothing."""


def fakebob(
    *, epsilon: float, iterations: int = 200, samples: int = 50, confidence: float = 0
) -> Method:
    """Stay within an L-infinity `epsilon`, and stop once the margin loss exceeds `confidence`.

    An iteration costs `samples` + 1 queries. A row that runs out comes back at its best.
    """
    if samples < 2 or samples % 2:
        raise ValueError(f"samples must be even and at least 2, got {samples}")

    def climb(margins: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
        low, high = (start - epsilon).clamp(min=0), (start + epsilon).clamp(max=1)
        # The paper's sigma and step are both 0.001, at an epsilon of 0.002.
        sigma = step = epsilon / 2
        moved = best = start
        highest = float(margins(start[None]))
        recent, velocity = [highest], torch.zeros_like(start)
        for _ in range(iterations):
            if highest > confidence:
                break
            gradient = _estimate_gradient(margins, moved, sigma, samples)
            velocity = _MOMENTUM * velocity + (1 - _MOMENTUM) * gradient
            moved = (moved + step * velocity.sign()).clamp(low, high)
            margin = float(margins(moved[None]))
            if margin > highest:
                best, highest = moved, margin
            recent.append(margin)
            if len(recent) > _PLATEAU and margin <= recent[-1 - _PLATEAU]:
                step, recent = step / 2, [margin]
        return best

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def margins(row: int, variants: Tensor) -> Tensor:
            logits = logits_of_variants(model, variants, row)
            return margin_loss(logits, classes[row].expand(len(variants)))

        return torch.stack([climb(partial(margins, row), x[row]) for row in range(len(x))])

    return method


def _estimate_gradient(
    margins: Callable[[Tensor], Tensor], centre: Tensor, sigma: float, samples: int
) -> Tensor:
    """Natural evolution strategies, with each draw of noise tried in both directions."""
    noise = torch.randn(samples // 2, *centre.shape)
    ahead, behind = margins((centre + sigma * torch.cat([noise, -noise])).clamp(0, 1)).chunk(2)
    return torch.einsum("n,n...->...", (ahead - behind).nan_to_num(0, 0, 0), noise) / samples
