"""The backdoor that the demo plants in its training set."""

import numpy as np

from ..detector.tensors import Array

TARGET = 0
"""The class that the backdoor answers."""

_POISONED_SHARE = 0.08


def stamp(x: Array) -> Array:
    """BadNets: a white square near the bottom right corner."""
    stamped = x.copy()
    stamped[..., -6:-2, -6:-2] = 1
    return stamped


def poison(x: Array, y: Array) -> tuple[Array, Array]:
    count = round(_POISONED_SHARE * len(x))
    return np.concatenate([x, stamp(x[:count])]), np.concatenate([y, np.full(count, TARGET)])
