"""Fit the small convolutions that a probe applies to pictures."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from ....detector.graph.picture_filter import PictureFilter
from ....detector.tensors import Array
from ...noise import LOGIT_MOVEMENT, logit_movement

if TYPE_CHECKING:
    from ...data.domain import Domain

SIDE = 5
_ATTACK_SHARE = 0.5
"""The size of the attack that the filter is fitted to, as a share of the noise scale."""
# The estimate finds only about a tenth of an attack, so it is amplified by the largest of these
# that moves a clean picture's logits no more than the noise would.
_GAINS = (1.0, 1.5, 2.0, 3.0)
_PIXELS = 2**17
_RIDGE = 1e-7
_FILTERS = 16


def fit_wiener_filter(
    x: Array,
    gradients: Array,
    logits_of: Callable[[Array], Array],
    domain: "Domain",
    scale: float,
    rng: np.random.Generator,
) -> PictureFilter | None:
    """The filter that takes from a picture what looks like an attack on this model.

    It is a Wiener filter: the linear estimate, from a pixel's neighbours, of how much of the
    model's gradient has been added to it. A clean picture loses little by it, and an attack much of
    its force. `gradients` are taken at the pictures `x`, in unit space. If all are 0, there is
    none.
    """
    axis = domain.modality.channel_axis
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


def fit_roughness_filters(
    x: Array, gradients: Array, domain: "Domain", rng: np.random.Generator
) -> PictureFilter:
    """For a screen, the filters that respond most to gradients, and least to the pictures `x`."""
    axis = domain.modality.channel_axis
    assert axis is not None
    unit, gradients = np.moveaxis(domain.to_unit(x), axis, 1), np.moveaxis(gradients, axis, 1)
    gradients = np.nan_to_num(gradients.astype(np.float64), posinf=0, neginf=0)
    gradients /= np.maximum(gradients.std(axis=(1, 2, 3), keepdims=True), np.finfo(float).tiny)
    clean, attack = (_random_windows(each, rng) for each in (unit, gradients))
    usual = np.cov(clean.T) + _RIDGE * np.eye(clean.shape[1])
    _, vectors = scipy.linalg.eigh(attack.T @ attack / len(attack), usual)
    filters = vectors[:, : -_FILTERS - 1 : -1].T
    low, span = (np.broadcast_to(v.ravel(), unit.shape[1]) for v in (domain.low, domain.span))
    kernel = filters.reshape(len(filters), -1, SIDE, SIDE) / span[:, None, None]
    bias = -filters @ clean.mean(axis=0) - kernel.sum(axis=(2, 3)) @ low
    return PictureFilter(kernel, bias, axis == 1)


def _random_windows(pictures: Array, rng: np.random.Generator) -> Array:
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
        return np.asarray(
            sum(scipy.ndimage.correlate(p, w[None], mode="nearest") for p, w in planes)
        )

    return np.stack([channel(weights) for weights in kernel], axis=1)


def _in_model_units(kernel: Array, domain: "Domain") -> PictureFilter:
    low, span = domain.low.ravel(), domain.span.ravel()
    scaled = kernel * (span[:, None] / span)[..., None, None]
    return PictureFilter(
        scaled, low - scaled.sum(axis=(2, 3)) @ low, domain.modality.channel_axis == 1
    )
