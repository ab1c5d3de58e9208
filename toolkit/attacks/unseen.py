"""Attacks that `fit` never runs, and that no choice in the detector's design was made on.

They stand for the attacks that nobody has shown to nccr. Do not train or tune on them: that would
improve the figures, and leave nothing to say how nccr fares against something new.
"""

from math import ceil, radians

import torch
from torch import Tensor
from torch.nn import functional

from .base import Method, Network
from .descent import Planes, ascend, fool, soft_margin

_TURN, _ZOOM, _SHIFT = radians(10), 0.1, 0.06
"""The most that EOT turns a picture, and zooms and shifts it as shares of its side."""
_MOMENTUM = 0.9
_PATCH_SIDE = 0.25
_KNOTS, _MOST_FLOW = 16, 1 / 64
"""The warp is set at this many points each way, and moves none by more than this of the side."""


def eot(planes: Planes, *, epsilon: float, steps: int) -> Method:
    """Expectation over transformation (Athalye et al., 2018): PGD that survives being moved.

    Each step sees each row turned, zoomed, shifted and with noise, and momentum averages the steps.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def gain(change: Tensor) -> Tensor:
            moved = planes.like(_moved_at_random(planes.of(x + change)), x)
            noisy = moved + epsilon / 2 * torch.randn_like(x)
            return soft_margin(model(noisy.clamp(0, 1)), classes)

        start = torch.zeros_like(x)
        return (x + ascend(gain, start, bound=epsilon, steps=steps, momentum=_MOMENTUM)).clamp(0, 1)

    return method


def transferred(surrogate: Network, *, epsilon: float, steps: int) -> Method:
    """Momentum PGD (Dong et al., 2018) on another network. It never asks the model itself."""

    def method(_: Network, x: Tensor, classes: Tensor) -> Tensor:
        start = torch.zeros_like(x)
        return fool(
            surrogate, classes, x.add, start, bound=epsilon, steps=steps, momentum=_MOMENTUM
        )

    return method


def patch(planes: Planes, *, steps: int) -> Method:
    """A square of any colours, a quarter of the picture wide, at a random place in each picture."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        pictures = planes.of(x)
        covered = torch.zeros_like(pictures, dtype=torch.bool)
        height, width = pictures.shape[2:]
        side = ceil(_PATCH_SIDE * min(height, width))
        for mask in covered:
            top, left = (int(torch.randint(size - side + 1, ())) for size in (height, width))
            mask[:, top : top + side, left : left + side] = True

        def render(colours: Tensor) -> Tensor:
            return planes.like(torch.where(covered, 0.5 + colours, pictures), x)

        return fool(model, classes, render, pictures - 0.5, bound=0.5, steps=steps)

    return method


def warp(planes: Planes, *, steps: int) -> Method:
    """A smooth flow that moves pixels and adds nothing to them, after stAdv (Xiao et al., 2018)."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        pictures = planes.of(x)
        still = functional.affine_grid(
            torch.eye(2, 3).expand(len(x), 2, 3), list(pictures.shape), align_corners=False
        )

        def render(knots: Tensor) -> Tensor:
            flow = functional.interpolate(knots, pictures.shape[2:], mode="bilinear")
            return planes.like(_sample(pictures, still + flow.movedim(1, -1)), x)

        start = x.new_zeros(len(x), 2, _KNOTS, _KNOTS)
        # The grid runs from -1 to 1.
        return fool(model, classes, render, start, bound=2 * _MOST_FLOW, steps=steps)

    return method


def _moved_at_random(pictures: Tensor) -> Tensor:
    if pictures.shape[2] == 1:  # Sound is only delayed, since resampling would change the voice.
        reach = int(_SHIFT * pictures.shape[3])
        return pictures.roll(int(torch.randint(-reach, reach + 1, ())), dims=3)
    turn, zoom, across, down = 2 * torch.rand(4, len(pictures)) - 1
    cos, sin = ((1 + _ZOOM * zoom) * each(_TURN * turn) for each in (torch.cos, torch.sin))
    matrix = torch.stack([cos, -sin, 2 * _SHIFT * across, sin, cos, 2 * _SHIFT * down], dim=1)
    grid = functional.affine_grid(matrix.view(-1, 2, 3), list(pictures.shape), align_corners=False)
    return _sample(pictures, grid)


def _sample(pictures: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
