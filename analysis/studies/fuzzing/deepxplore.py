"""DeepXplore (Pei et al., 2017): lower the class and raise a rare neuron, by one kind of change.

The seed's label is the oracle, in place of the paper's further models.
"""

import torch
from torch import Tensor

from .target import FuzzTarget, by_row

_STEP, _NEURON_WEIGHT, _MOST_STEPS = 10 / 255, 0.1, 20
_OCCLUSION, _DIRT = 1 / 3, 1 / 5
"""The sides of the window and of a fleck, as shares of the picture's sides."""


def deepxplore(target: FuzzTarget) -> None:
    seeds, count = target.as_pictures(target.seeds), len(target.seeds)
    x, windows = seeds.clone(), torch.zeros_like(seeds[:, :1])
    age, kinds, neurons = (torch.zeros(count, dtype=torch.long) for _ in range(3))
    while target.passes_left >= 2:
        new = age == 0
        x[new], windows[new] = seeds[new], rectangles(seeds, _OCCLUSION)[new]
        kinds[new] = torch.randint(3, (count,))[new]
        rarest = (target.activations == target.activations.min()).nonzero()[:, 0]
        neurons[new] = rarest[torch.randint(len(rarest), (count,))][new]

        forward = target.run(target.as_rows(x).clone().requires_grad_())
        own = forward.logits.gather(1, target.classes[:, None])
        objective = _NEURON_WEIGHT * forward.neurons.gather(1, neurons[:, None]) - own
        gradient = target.as_pictures(target.gradient(objective, forward))
        rms = gradient.flatten(1).square().mean(dim=1).sqrt()
        gradient = gradient / (by_row(rms, gradient) + 1e-12)
        x = (x + _STEP * constrained(gradient, windows)[kinds, torch.arange(count)]).clamp(0, 1)
        age = torch.where(forward.wrong, 0, (age + 1) % _MOST_STEPS)


def constrained(gradient: Tensor, windows: Tensor) -> Tensor:
    """Stack three forms of the gradient: a change of lighting, a window, and a fleck of dirt."""
    light = gradient.mean(dim=(1, 2, 3), keepdim=True).expand_as(gradient)
    fleck = rectangles(gradient, _DIRT).expand_as(gradient)
    darker_helps = (gradient * fleck).sum(dim=(1, 2, 3), keepdim=True) < 0
    return torch.stack([light, gradient * windows, -fleck * darker_helps])


def rectangles(like: Tensor, share: float) -> Tensor:
    """[rows, 1, height, width]: for each row, a mask at a random place."""
    lines = []
    for size in like.shape[2:]:
        side = max(round(share * size), 1)
        offsets = torch.arange(size) - torch.randint(size - side + 1, (len(like), 1))
        lines.append((offsets >= 0) & (offsets < side))
    return (lines[0][:, None, :, None] & lines[1][:, None, None, :]).float()
