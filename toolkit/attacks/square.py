"""The L-infinity Square attack (Andriushchenko et al., 2020): random search on scores alone."""

from bisect import bisect_left
from math import sqrt

import torch
from torch import Tensor

from .base import Method, Network
from .queries import margin_loss

_HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
"""The shares of the queries after which a square's area is halved."""


def square(
    *, epsilon: float, queries: int = 1000, channel_axis: int | None = None, share: float = 0.3
) -> Method:
    """Move every value fully up or down. The first squares cover `share` of a row.

    `channel_axis` is that of a 4-D batch of pictures. Without it, a square is a run of
    consecutive values of the flattened row.
    """
    if channel_axis not in (None, 1, 3):
        raise ValueError(f"channel_axis must be 1, 3 or None, got {channel_axis}")

    @torch.no_grad()
    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def perturbed(signs: Tensor, rows: Tensor) -> Tensor:
            if channel_axis is not None:
                signs = signs.movedim(1, channel_axis)
            return (x[rows] + epsilon * signs.reshape(-1, *x.shape[1:])).clamp(0, 1)

        def margins(signs: Tensor, rows: Tensor) -> Tensor:
            return margin_loss(model(perturbed(signs, rows), rows), classes[rows])

        pictures = (
            x.reshape(len(x), 1, 1, -1) if channel_axis is None else x.movedim(channel_axis, 1)
        )
        count, channels, height, width = pictures.shape
        everyone = torch.arange(count)
        signs = _random_signs(count, channels, 1, width).repeat(1, 1, height, 1)
        best = margins(signs, everyone)
        for query in range(queries - 1):
            active = everyone[best <= 0]
            if not len(active):
                break
            area = share * height * width / 2 ** bisect_left(_HALVINGS, query / queries)
            tried = _repaint(signs[active], area)
            margin = margins(tried, active)
            better = margin > best[active]
            signs[active[better]], best[active[better]] = tried[better], margin[better]
        return perturbed(signs, everyone)

    return method


def _repaint(signs: Tensor, area: float) -> Tensor:
    """In a random square of each row [channels, height, width], draw each channel's sign anew."""
    count, channels, height, width = signs.shape
    tall = min(max(round(sqrt(area)), 1), height)
    wide = min(max(round(area / tall), 1) if tall == height else tall, width)
    inside = _runs(count, height, tall)[:, None, :, None] & _runs(count, width, wide)[:, None, None]
    paint = _random_signs(count, channels, 1, 1)
    # Painting a square as it already is would waste the query.
    same = (signs.eq(paint) | ~inside).flatten(1).all(dim=1)
    paint[same] *= -1
    return torch.where(inside, paint, signs)


def _runs(count: int, size: int, length: int) -> Tensor:
    """A mask [count, size] with one run of `length` in each row."""
    offsets = torch.arange(size) - torch.randint(size - length + 1, (count, 1))
    return (offsets >= 0) & (offsets < length)


def _random_signs(*shape: int) -> Tensor:
    return 2.0 * torch.randint(2, shape) - 1
