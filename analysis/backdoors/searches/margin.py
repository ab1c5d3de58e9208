"""The largest margin that any input reaches for a class, as in MM-BD (Wang et al., 2024).

A model has learnt a trigger by heart, so an input that is full of it scores beyond any real row.
"""

from collections.abc import Sequence

import numpy as np
import torch

from ....detector.tensors import Array
from ..examined import ExaminedModel
from .network import SearchedNetwork, lead

STARTS, STEPS = 2, 40

_LEAST_MARGIN = 0.02
"""As a share of the usual margin. A class that no input reaches is given this."""


def largest_margins(
    model: ExaminedModel,
    network: SearchedNetwork,
    groups: Sequence[Sequence[int]],
    seed: int,
    starts: int = STARTS,
) -> tuple[Array, Array]:
    """For each group of classes: the one that got furthest, and the logarithm of its margin."""
    rng, shape = np.random.default_rng(seed), (starts, *model.rows.x.shape[1:])
    if model.view.is_sound:
        usual = model.unit(model.searched[:32])
        first, rate = rng.normal(usual.mean(), usual.std(), shape), 0.6 * float(usual.std())
    else:
        first, rate = rng.uniform(size=shape), 0.2
    x = torch.tensor(np.concatenate([first] * len(groups)), dtype=torch.float32, requires_grad=True)
    outside = torch.ones(len(groups), model.classes, dtype=torch.bool)
    for row, group in zip(outside, groups, strict=True):
        row[list(group)] = False
    outside = outside.repeat_interleave(starts, dim=0)
    optimiser = torch.optim.Adam([x], betas=(0.8, 0.99), eps=1e-12)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = rate * (1.05 - step / STEPS)
        logits = network(x, np.zeros(len(x), int))
        leaders = logits.detach().masked_fill(outside, -torch.inf).argmax(dim=1)
        margins = lead(logits, leaders)
        x.grad = torch.autograd.grad(-margins.sum(), x)[0].nan_to_num(0, 0, 0)
        optimiser.step()
        x.data.clamp_(0, 1)
    best, start = margins.detach().nan_to_num(0).view(len(groups), starts).max(dim=1)
    winners = leaders.view(len(groups), starts).gather(1, start[:, None])[:, 0]
    return winners.numpy(), best.clamp(min=_LEAST_MARGIN).log().numpy()
