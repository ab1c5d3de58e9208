"""Harmless changes to clean rows. A detector that never saw them takes them for attacks."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage

from ...detector.tensors import Array
from .domain import STEPS, Domain

Change = Callable[[Array], Array]
"""Works on one unit-space row; a picture has its channels last."""


def harmless_changes(
    domain: Domain, scale: float, rng: np.random.Generator
) -> dict[str, Callable[[Array], Array]]:
    """What `fit` learns to pass. `scale` is that of the noise that begins to move the model."""
    limit = noise_limit(domain, scale)
    return {
        "noise": lambda x: add_noise(x, domain, limit, rng),
        "retouching": lambda x: retouch(x, domain, rng),
    }


def noise_limit(domain: Domain, scale: float) -> float:
    """A camera's noise reaches 8/255. Other noise is harmless while the model hardly moves.

    FGSM on sound is much like hiss, so a head that learns to pass more hiss passes it too.
    """
    if domain.picture_axis:
        return 8 / STEPS
    return min(scale / (8 if domain.sound else 2), 8 / STEPS)


def add_noise(x: Array, domain: Domain, limit: float, rng: np.random.Generator) -> Array:
    """Gaussian noise, of a deviation up to `limit` that differs from row to row."""
    sizes = rng.uniform(limit / 8, limit, (len(x),) + (1,) * (x.ndim - 1))
    return domain.from_unit(domain.to_unit(x) + sizes * rng.standard_normal(x.shape, np.float32))


def retouch(x: Array, domain: Domain, rng: np.random.Generator) -> Array:
    """Pictures get one of: exposure, blur, JPEG, a small shift. Other rows get a gain.

    Sound is also turned a little in time.
    """
    if domain.sound:
        time = int(np.argmax(x.shape[1:]))
        reach = x.shape[1 + time] // 20
        x = np.stack([np.roll(row, rng.integers(-reach, reach + 1), time) for row in x])
    changes: list[Change] = [
        lambda row: expose(row, rng.uniform(0.8, 1.2)),
        lambda row: blur(row, rng.uniform(0.3, 0.7)),
        lambda row: compress(row, int(rng.integers(70, 96))),
        lambda row: ndimage.shift(row, (*rng.integers(-1, 2, 2), 0), order=0, mode="nearest"),
    ]
    choices = len(changes) if domain.picture_axis else 1
    return each_row(x, domain, lambda row: changes[rng.integers(choices)](row))


def each_row(x: Array, domain: Domain, change: Change) -> Array:
    """Rows that are not pictures are changed about their middle, which for sound is silence."""
    unit = domain.to_unit(x)
    if domain.picture_axis is None:
        centre = unit.mean(axis=0) if x[0].size == domain.low.size else np.median(unit)
        return domain.from_unit(np.stack([centre + change(row - centre) for row in unit]))
    changed = np.stack([change(row) for row in np.moveaxis(unit, domain.picture_axis, -1)])
    return domain.from_unit(np.moveaxis(changed, -1, domain.picture_axis))


def expose(row: Array, gain: float) -> Array:
    return row * gain


def blur(picture: Array, radius: float) -> Array:
    blurred: Array = ndimage.gaussian_filter(picture, radius, axes=(0, 1))
    return blurred


def compress(picture: Array, quality: int) -> Array:
    pixels = (picture * STEPS).round().astype(np.uint8)
    planes = [pixels] if pixels.shape[-1] == 3 else list(np.moveaxis(pixels, -1, 0))
    decoded = []
    for plane in planes:
        buffer = io.BytesIO()
        Image.fromarray(plane).save(buffer, "JPEG", quality=quality)
        decoded.append(np.asarray(Image.open(buffer)))
    return np.dstack(decoded).astype(np.float32) / STEPS
