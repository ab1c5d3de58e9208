"""Vary a few clean rows, so that a model that is trained on them does not learn them by heart."""

import torch
from torch import Tensor

_JITTER = 0.1
"""How far rows are shifted, as a share of their side or length."""


def jittered(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Each row is shifted along these axes, and its edge is repeated into the gap."""
    for axis in axes:
        size = x.shape[axis]
        reach = int(_JITTER * size)
        places = torch.arange(size) + torch.randint(-reach, reach + 1, (len(x), 1))
        shape = [len(x), *(size if i == axis else 1 for i in range(1, x.ndim))]
        x = x.take_along_dim(places.clamp(0, size - 1).view(shape), axis)
    return x
