"""Fit the filter that takes from a picture what looks like an attack on this model.

It is a Wiener filter: the linear guess, from a pixel's neighbours, at how much of the model's
gradient has been added to it. A clean picture loses little by it, and an attack much of its force.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ...detector.graph.picture_filter import PictureFilter
from ...detector.tensors import Array
from ...toolkit.data.domain import Domain
from .noise import LOGIT_MOVEMENT, logit_movement

SIDE = 5
NOISE_SHARE = 0.25
"""Beside the filter, the noise is this share of what it would be alone."""

_ATTACK_SHARE = 0.5
"""The size of the attack that the filter is fitted to, as a share of the noise scale."""
# Above 1 it takes out more than it finds. A guess from so few pixels finds about a tenth.
_GAINS = (1.0, 1.5, 2.0, 3.0)
_PIXELS = 2**17
_RIDGE = 1e-7


def fit_filter(
    x: Array,
    gradients: Array,
    logits_of: Callable[[Array], Array],
    domain: Domain,
    scale: float,
    rng: np.random.Generator,
) -> PictureFilter | None:
    """`gradients` are taken at the pictures `x`, in unit space. None if they are all flat."""
    axis = domain.picture_axis
    assert axis is not None
    unit, gradients = np.moveaxis(domain.to_unit(x), axis, 1), np.moveaxis(gradients, axis, 1)
    sizes = np.sqrt(np.mean(np.square(gradients, dtype=np.float64), axis=(1, 2, 3), keepdims=True))
    usable = np.flatnonzero(np.isfinite(sizes) & (sizes > 0))
    if not len(usable):
        return None
    attack = _ATTACK_SHARE * scale * gradients[usable] / sizes[usable]
    guess = _least_squares(unit[usable] + attack, attack, rng)

    found, clean, chosen = _correlate(unit, guess), logits_of(x), _GAINS[0]
    for gain in _GAINS[1:]:
        filtered = domain.low + np.moveaxis(unit - gain * found, 1, axis) * domain.span
        if np.dtype(domain.dtype).kind != "f":
            filtered = filtered.clip(np.iinfo(domain.dtype).min, np.iinfo(domain.dtype).max)
        if not logit_movement(clean, logits_of(filtered.astype(domain.dtype))) <= LOGIT_MOVEMENT:
            break
        chosen = gain
    kernel = -chosen * guess
    kernel[..., SIDE // 2, SIDE // 2] += np.eye(len(kernel))
    return _in_model_units(kernel, domain)


def random_windows(pictures: Array, rng: np.random.Generator) -> Array:
    """[windows, channels * SIDE * SIDE], from pictures with their channels first."""
    windows = sliding_window_view(pictures, (SIDE, SIDE), axis=(2, 3))
    rows, _, height, width = windows.shape[:4]
    row, top, left = (rng.integers(size, size=_PIXELS) for size in (rows, height, width))
    chosen: Array = windows[row, :, top, left].reshape(_PIXELS, -1)
    return chosen


def _least_squares(attacked: Array, attack: Array, rng: np.random.Generator) -> Array:
    """The kernel that best maps the one to the other. Both are [rows, channels, height, width]."""
    rows, channels, height, width = attack.shape
    padded = np.pad(attacked, [(0, 0), (0, 0), *[(SIDE // 2,) * 2] * 2], mode="edge")
    row, top, left = (rng.integers(size, size=_PIXELS) for size in (rows, height, width))
    windows = sliding_window_view(padded, (SIDE, SIDE), axis=(2, 3))[row, :, top, left]
    seen = windows.reshape(_PIXELS, -1)
    gram = seen.T @ seen
    ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    solution = np.linalg.solve(gram + ridge, seen.T @ attack[row, :, top, left])
    kernel: Array = solution.T.reshape(channels, channels, SIDE, SIDE)
    return kernel


def _correlate(pictures: Array, kernel: Array) -> Array:
    def channel(weights: Array) -> Array:
        planes = zip(pictures.swapaxes(0, 1), weights, strict=True)
        return np.asarray(sum(ndimage.correlate(p, w[None], mode="nearest") for p, w in planes))

    return np.stack([channel(weights) for weights in kernel], axis=1)


def _in_model_units(kernel: Array, domain: Domain) -> PictureFilter:
    low, span = domain.low.ravel(), domain.span.ravel()
    scaled = kernel * (span[:, None] / span)[..., None, None]
    return PictureFilter(scaled, low - scaled.sum(axis=(2, 3)) @ low, domain.picture_axis == 1)
