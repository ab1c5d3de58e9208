"""Size and draw the probe's noise."""

from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ..detector.tensors import Array

if TYPE_CHECKING:
    from .data.domain import Domain

LOGIT_MOVEMENT = 0.2
"""How far the noise should move the logits, as a share of their spread. On a CIFAR-10 ResNet that
takes 4/255. MNIST models need ten times as much, and speech models a tenth."""
_SCALES = 2.0 ** np.arange(-6, 7) / 255


def choose_scale(
    logits_of: Callable[[Array], Array], x: Array, domain: "Domain", rng: np.random.Generator
) -> float:
    """The scale of noise that moves a typical row's logits by about a fifth of their spread."""
    clean = logits_of(x)
    direction = rng.standard_normal(x.shape, np.float32)
    unit = domain.to_unit(x)
    # Rounding to 8 bits would undo anything smaller.
    for scale in _SCALES[_SCALES >= 0.25 / 255] if domain.eight_bit else _SCALES:
        noisy = logits_of(domain.from_unit(unit + scale * direction))
        # The scales double, so stopping at 1/sqrt(2) of the aim picks the nearest.
        if logit_movement(clean, noisy) >= LOGIT_MOVEMENT / np.sqrt(2):
            break
    return float(scale)


def logit_movement(clean: Array, noisy: Array) -> float:
    """How far a typical row's logits moved, as a share of their spread."""
    spread = float(np.median(clean.std(axis=1)))
    return float(np.median((noisy - clean).std(axis=1))) / spread if spread else inf


def draw_noise(
    scales: Sequence[float], row_shape: Sequence[int], domain: "Domain", rng: np.random.Generator
) -> Array:
    """[copies, *row_shape]: one Gaussian pattern for each scale, in the model's own units."""
    noise = np.concatenate([s * domain.span * rng.standard_normal((1, *row_shape)) for s in scales])
    return domain.as_noise(noise)
