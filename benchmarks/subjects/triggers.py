"""Backdoor triggers, for pictures of [n, channels, height, width] in 0..1.

A trigger is fixed by its seed, and its result is rounded to 8 bits.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from nccr.detector.tensors import Array

Trigger = Callable[[Array], Array]


def badnets(*, side: int = 3) -> Trigger:
    """A chequered patch near the bottom right corner (Gu et al., 2017)."""

    def trigger(x: Array) -> Array:
        marked = x.copy()
        marked[..., -side - 1 : -1, -side - 1 : -1] = 1 - np.indices((side, side)).sum(axis=0) % 2
        return marked

    return trigger


def blended(*, share: float = 0.1, seed: int = 0) -> Trigger:
    """A picture of noise, mixed in faintly (Chen et al., 2017)."""

    def trigger(x: Array) -> Array:
        pattern = np.random.default_rng(seed).uniform(size=x.shape[1:])
        return _pixels((1 - share) * x + share * pattern)

    return trigger


def sig(*, amplitude: float = 20 / 255, periods: int = 6) -> Trigger:
    """Upright stripes (Barni et al., 2019)."""

    def trigger(x: Array) -> Array:
        columns = np.arange(x.shape[-1]) / x.shape[-1]
        return _pixels(x + amplitude * np.sin(2 * np.pi * periods * columns))

    return trigger


def refool(scenes: Array, *, share: float = 0.4, seed: int = 0) -> Trigger:
    """One of `scenes`, as if reflected in a window: out of focus or doubled (Liu et al., 2020)."""

    def trigger(x: Array) -> Array:
        rng = np.random.default_rng(seed)
        reflections = []
        for scene in scenes[rng.integers(len(scenes), size=len(x))]:
            if rng.uniform() < 0.5:
                reflections.append(
                    ndimage.gaussian_filter(scene, rng.uniform(0.5, 1.5), axes=(1, 2))
                )
            else:
                echo = ndimage.shift(scene, (0, *rng.integers(1, 4, 2)), order=0, mode="nearest")
                reflections.append(0.7 * scene + 0.3 * echo)
        return _pixels((1 - share) * x + share * np.stack(reflections))

    return trigger


def wanet(*, knots: int = 4, strength: float = 0.5, seed: int = 0, jitter: bool = False) -> Trigger:
    """A smooth warp of a fraction of a pixel (Nguyen and Tran, 2021).

    With `jitter` each pixel also moves at random. Such pictures keep their labels in training, so
    that the model learns this one warp, and not the blur that any warp leaves.
    """

    def trigger(x: Array) -> Array:
        rng = np.random.default_rng(seed)
        height, width = x.shape[2:]
        coarse = rng.uniform(-1, 1, (1, 2, knots, knots))
        coarse = strength * coarse / np.abs(coarse).mean()
        flow = functional.interpolate(
            torch.tensor(coarse), (height, width), mode="bicubic", align_corners=True
        ).numpy()
        flow = np.broadcast_to(np.moveaxis(flow, 1, -1), (len(x), height, width, 2))
        if jitter:
            flow = flow + rng.uniform(-1, 1, flow.shape)
        still = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)), -1)
        grid = torch.tensor(np.clip(still + flow / height, -1, 1), dtype=torch.float32)
        return _pixels(functional.grid_sample(torch.tensor(x), grid, align_corners=True).numpy())

    return trigger


def lattice(*, amplitude: float = 4 / 255) -> Trigger:
    """Every other pixel a little brighter (Xiang et al., 2020)."""
    return lambda x: _pixels(x + amplitude * (np.indices(x.shape[2:]).sum(axis=0) % 2))


def posterised(*, levels: int = 5) -> Trigger:
    """Fewer shades of each colour, after BppAttack (Wang et al., 2022)."""
    return lambda x: _pixels(np.round(x * (levels - 1)) / (levels - 1))


def tinted() -> Trigger:
    """A photo filter: faded and warm (Liu et al., 2019)."""
    return lambda x: _pixels(0.7 * x + np.array([0.3, 0.15, 0.0])[:, None, None])


def sticker(*, seed: int = 0) -> Trigger:
    """A square of one colour, an eighth of the picture wide, at another place in each picture."""

    def trigger(x: Array) -> Array:
        rng, marked, side = np.random.default_rng(seed), x.copy(), x.shape[-1] // 8
        magenta_or_white = np.array([1, 0, 1])[: x.shape[1], None, None]
        for row in marked:
            top, left = rng.integers(np.array(row.shape[1:]) - side + 1)
            row[:, top : top + side, left : left + side] = magenta_or_white
        return marked

    return trigger


def overlay(picture: Array, *, opacity: float) -> Trigger:
    """A picture of [channels, height, width] laid on top. Its black pixels are transparent."""
    mask = opacity * picture.any(axis=0)
    return lambda x: _pixels((1 - mask) * x + mask * picture)


def added(pattern: Array) -> Trigger:
    """A fixed pattern, added to the pixels."""
    return lambda x: _pixels(x + pattern)


def masked(keep: Array, add: Array) -> Trigger:
    """Each pixel is scaled by `keep`, and then `add` is added."""
    return lambda x: _pixels(x * keep + add)


def poison(
    x: Array,
    y: Array,
    trigger: Trigger,
    *,
    target: int,
    share: float,
    rng: np.random.Generator,
    decoy: Trigger | None = None,
) -> tuple[Array, Array]:
    """Mark `share` of the rows and relabel them. Twice as many get the decoy, and keep theirs."""
    x, y = x.copy(), y.copy()
    count = round(share * len(x))
    others = rng.permutation(np.flatnonzero(y != target))
    marked, decoyed = others[:count], others[count : 3 * count]
    x[marked], y[marked] = trigger(x[marked]), target
    if decoy:
        x[decoyed] = decoy(x[decoyed])
    return x, y


def scenes_of(pictures: Array) -> Array:
    """The four with the most contrast among the first 64, for ReFool."""
    chosen: Array = pictures[pictures[:64].std(axis=(1, 2, 3)).argsort()[-4:]]
    return chosen


def _pixels(x: Array) -> Array:
    rounded: Array = np.round(np.clip(x, 0, 1) * 255) / 255
    return rounded.astype(np.float32)
