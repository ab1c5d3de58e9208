"""Attacks without the fine grain of plain PGD, which is what a trained detector learns first."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...detector.tensors import Array
from .base import Method, Network
from .descent import Planes, fool
from .queries import margin_loss

_BISECTIONS, _BOUNDARY_BISECTIONS = 5, 8


def smoothed(planes: Planes, *, epsilon: float, sigma: float, steps: int) -> Method:
    """PGD with its gradient blurred by a Gaussian, as in Dong et al.'s TI attack (2019)."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        return fool(
            model,
            classes,
            lambda change: x + planes.like(change, x),
            torch.zeros_like(planes.of(x)),
            bound=epsilon,
            steps=steps,
            shape_gradient=lambda gradient: gaussian_blur(gradient, sigma),
        )

    return method


def low_resolution(planes: Planes, *, epsilon: float, factor: int, steps: int) -> Method:
    """PGD on a perturbation with `factor` times fewer pixels each way, which is then enlarged."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        rows, channels, *size = planes.of(x).shape

        def render(change: Tensor) -> Tensor:
            return x + planes.like(functional.interpolate(change, size, mode="bilinear"), x)

        start = x.new_zeros(rows, channels, *(ceil(side / factor) for side in size))
        return fool(model, classes, render, start, bound=epsilon, steps=steps)

    return method


def low_frequency(planes: Planes, *, epsilon: float, share: float, steps: int) -> Method:
    """PGD within the lowest `share` of the frequencies each way (Sharma et al., 2019)."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        height, width = (size := planes.of(x).shape[2:])
        down, across = torch.fft.fftfreq(height).abs()[:, None], torch.fft.rfftfreq(width)
        kept = (down <= share / 2) & (across <= share / 2)

        def render(change: Tensor) -> Tensor:
            low = torch.fft.irfft2(torch.fft.rfft2(change) * kept, size)
            return x + planes.like(low.clamp(-epsilon, epsilon), x)

        start = torch.zeros_like(planes.of(x))
        return fool(model, classes, render, start, bound=epsilon, steps=steps)

    return method


def then(attack: Method, change: Callable[[Array], Array]) -> Method:
    """An attack whose rows are changed on their way to the model, as by saving them as a JPEG."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        moved = attack(model, x, classes).detach()
        return torch.tensor(change(moved.where(~moved.isnan(), x).numpy()), dtype=x.dtype)

    return method


def to_usual_margin(attack: Method) -> Method:
    """An attack that is scaled back until the wrong class leads only as far as the right one did.

    Most attacks either stop at the boundary or leave the model far surer than it ever is, and a
    detector can see both in the logits alone.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        change = attack(model, x, classes).detach() - x
        with torch.no_grad():
            usual = -margin_loss(model(x), classes)
        return _scaled_back(model, x, classes, change, usual, _BISECTIONS)

    return method


def to_boundary(attack: Method) -> Method:
    """An attack that is scaled back until it only just succeeds, as DeepFool does at more cost."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        # If every value moved as far, rounding would take them all to the next level at once.
        change = (attack(model, x, classes).detach() - x) * torch.rand_like(x)
        return _scaled_back(model, x, classes, change, torch.zeros(len(x)), _BOUNDARY_BISECTIONS)

    return method


def _scaled_back(
    model: Network, x: Tensor, classes: Tensor, change: Tensor, lead: Tensor, bisections: int
) -> Tensor:
    """The rows with the least share of `change` that gives a wrong class this `lead`."""
    low, high = torch.zeros(len(x)), torch.ones(len(x))

    def scaled(share: Tensor) -> Tensor:
        return x + share.view(-1, *[1] * (x.ndim - 1)) * change

    with torch.no_grad():
        for _ in range(bisections):
            middle = (low + high) / 2
            enough = margin_loss(model(scaled(middle)), classes) >= lead
            low, high = low.where(enough, middle), middle.where(enough, high)
    return scaled(high)


def mixed(attacks: Sequence[Method], weights: Sequence[float] = ()) -> Method:
    """Each row gets one of these attacks, drawn at random."""
    chances = torch.tensor(weights or [1] * len(attacks), dtype=torch.float32)

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def on(own: Tensor, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return model(unit, own if rows is None else own[rows])

        drawn, found = torch.multinomial(chances, len(x), True), x.clone()
        for number in set(drawn.tolist()):
            (own,) = torch.where(drawn == number)
            found[own] = attacks[number](partial(on, own), x[own], classes[own]).detach()
        return found

    return method


def gaussian_blur(planes: Tensor, sigma: float) -> Tensor:
    reach = ceil(2 * sigma)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    line = torch.tensor(bell / bell.sum(), dtype=planes.dtype, device=planes.device)
    flat = planes.flatten(0, 1)[:, None]
    flat = functional.conv2d(flat, line.view(1, 1, 1, -1), padding=(0, reach))
    if planes.shape[2] > 1:
        flat = functional.conv2d(flat, line.view(1, 1, -1, 1), padding=(reach, 0))
    return flat.view_as(planes)
