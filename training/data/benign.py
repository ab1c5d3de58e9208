"""Harmless changes to clean rows. A detector that never saw them takes them for attacks."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

from ...detector.tensors import Array
from .domain import STEPS, Domain

Change = Callable[[Array, np.random.Generator], Array]
"""Works on one unit-space row; a picture has its channels last."""


def add_noise(x: Array, domain: Domain, limit: float, rng: np.random.Generator) -> Array:
    """Gaussian noise, of a deviation up to `limit` that differs from row to row."""
    sizes = rng.uniform(limit / 8, limit, (len(x),) + (1,) * (x.ndim - 1))
    return domain.from_unit(domain.to_unit(x) + sizes * rng.standard_normal(x.shape, np.float32))


def retouch(x: Array, domain: Domain, rng: np.random.Generator) -> Array:
    """Pictures get one of: exposure, blur, JPEG, a small shift. Other rows get a gain."""
    unit = domain.to_unit(x)
    if domain.picture_axis is None:
        centre = unit.mean(axis=0)
        return domain.from_unit(np.stack([centre + _expose(row - centre, rng) for row in unit]))
    changes: list[Change] = [_expose, _blur, _compress, _shift]
    pictures = np.moveaxis(unit, domain.picture_axis, -1)
    changed = np.stack([changes[rng.integers(len(changes))](row, rng) for row in pictures])
    return domain.from_unit(np.moveaxis(changed, -1, domain.picture_axis))


def _expose(row: Array, rng: np.random.Generator) -> Array:
    return row * rng.uniform(0.8, 1.2)


def _blur(picture: Array, rng: np.random.Generator) -> Array:
    blurred: Array = ndimage.gaussian_filter(picture, rng.uniform(0.3, 0.7), axes=(0, 1))
    return blurred


def _shift(picture: Array, rng: np.random.Generator) -> Array:
    shifted: Array = ndimage.shift(picture, (*rng.integers(-1, 2, 2), 0), order=0, mode="nearest")
    return shifted


def _compress(picture: Array, rng: np.random.Generator) -> Array:
    pixels = (picture * STEPS).round().astype(np.uint8)
    quality = int(rng.integers(70, 96))
    planes = [pixels] if pixels.shape[-1] == 3 else list(np.moveaxis(pixels, -1, 0))
    decoded = []
    for plane in planes:
        buffer = io.BytesIO()
        Image.fromarray(plane).save(buffer, "JPEG", quality=quality)
        decoded.append(np.asarray(Image.open(buffer)))
    return np.dstack(decoded).astype(np.float32) / STEPS
