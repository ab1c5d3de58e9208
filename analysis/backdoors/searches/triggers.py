"""Shapes that a trigger may take. Each object holds several triggers, and a size limit for each."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from ....toolkit.attacks.descent import Planes
from ..examined import ExaminedModel

_MOMENTUM, _MOST_GROWTH = 0.7, 20
_MASK_CELLS, _BISECTIONS = 32, 14
_SMOOTH_CELLS, _SMOOTH_PIXELS = 8, 16


class Triggers(ABC):
    """`values` and `size` have an entry for each trigger along their first axis."""

    steps: int
    """How many a search takes."""
    values: Tensor
    size: Tensor

    def __init__(self, model: ExaminedModel, count: int) -> None:
        self._planes = Planes(model.domain.modality.channel_axis)
        self._velocity = torch.zeros(())
        self._start(model, count)
        self.values.requires_grad_()
        self.largest = _MOST_GROWTH * float(self.size[0])

    def apply(self, x: Tensor) -> Tensor:
        """Put each trigger on an equal run of the rows `x`, which are in unit space."""
        planes = torch.unflatten(self._planes.of(x), 0, (len(self.values), -1))
        return self._planes.like(self._on_planes(planes).flatten(0, 1).clamp(0, 1), x)

    def fed(self) -> dict[str, Tensor]:
        """What the graph must be fed, for a trigger that acts inside the model."""
        return {}

    def only(self, index: int) -> Self:
        """One of the triggers, which can be applied but no longer searched."""
        one = copy(self)
        one.values, one.size = (v[index, None].detach().clone() for v in (self.values, self.size))
        return one

    def strengthen(self, factor: float) -> None:
        """Make what `only` gave up to this many times stronger, but no larger than it may be."""
        self.values *= min(factor, self.largest / float(self.size))

    @torch.no_grad()
    def descend(self, gradient: Tensor, rate: float) -> None:
        """Take a step with momentum, and bring each trigger back within its size."""
        self._velocity = _MOMENTUM * self._velocity + _unit_rms(gradient)
        self.values -= 0.35 * rate * _each(self.size, gradient) * _unit_rms(self._velocity)
        self.values *= _each((self.size / _rms(self.values)).clamp(max=1), gradient)

    def _shape(self, model: ExaminedModel) -> torch.Size:
        """A row's channels, height and width."""
        return self._planes.of(torch.tensor(model.rows.x[:1])).shape[1:]

    @abstractmethod
    def _start(self, model: ExaminedModel, count: int) -> None: ...

    @abstractmethod
    def _on_planes(self, planes: Tensor) -> Tensor:
        """`planes` is [triggers, rows, channels, height, width]."""


class Patterns(Triggers):
    """Values that are added to the row. The size is their RMS."""

    steps = 50

    def _start(self, model: ExaminedModel, count: int) -> None:
        # Hiss that would be faint in a picture drowns the quiet parts of a clip.
        share = 0.03 if model.view.is_sound else 0.15
        self.values = torch.zeros(count, *self._shape(model))
        self.size = torch.full((count,), share * float(model.unit(model.searched[:32]).std()))

    def _on_planes(self, planes: Tensor) -> Tensor:
        return planes + self.values[:, None]


class SmoothPatterns(Triggers):
    """Patterns without fine detail. Fine detail is what fools even a clean model most easily."""

    steps = 30

    def _start(self, model: ExaminedModel, count: int) -> None:
        channels, *sides = self._shape(model)
        cells = (min(max(side // _SMOOTH_PIXELS, _SMOOTH_CELLS), side) for side in sides)
        self.values, self.size = torch.zeros(count, channels, *cells), torch.full((count,), 0.08)

    def _on_planes(self, planes: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.values, planes.shape[3:], mode="bicubic")
        return torch.add(planes, enlarged[:, None])


class Patches(Triggers):
    """A picture that covers the row through a mask, as in Neural Cleanse (Wang et al., 2019).

    The size is the share of the row that is covered. The first channel of `values` is the mask.
    """

    steps = 50

    def _start(self, model: ExaminedModel, count: int) -> None:
        channels, *sides = self._shape(model)
        self._cells = [min(side, _MASK_CELLS) if min(sides) > 1 else side for side in sides]
        self.values = torch.full((count, 1 + channels, *sides), 0.5)
        self.values[:, 0], self.size = 0.03, torch.full((count,), 0.04)
        self._picture_velocity = torch.zeros(())

    def _on_planes(self, planes: Tensor) -> Tensor:
        return planes + self.values[:, None, :1] * (self.values[:, None, 1:] - planes)

    def strengthen(self, factor: float) -> None:
        self.values[:, 0].mul_(factor).clamp_(max=1)

    @torch.no_grad()
    def descend(self, gradient: Tensor, rate: float) -> None:
        """A large mask moves in cells, since the gradient of one pixel is mostly noise."""
        mask, slope = (
            functional.adaptive_avg_pool2d(each[:, :1], self._cells)  # type: ignore[arg-type]
            for each in (self.values, gradient)
        )
        self._velocity = _MOMENTUM * self._velocity + _unit_rms(slope)
        mask -= 0.3 * rate * _each(self.size.sqrt(), mask) * _unit_rms(self._velocity)
        self.values[:, :1] = functional.interpolate(self._within_size(mask), gradient.shape[2:])
        self._picture_velocity = _MOMENTUM * self._picture_velocity + _unit_rms(gradient[:, 1:])
        self.values[:, 1:].sub_(0.25 * rate * self._picture_velocity.sign()).clamp_(0, 1)

    def _within_size(self, mask: Tensor) -> Tensor:
        """Lower all of each mask by the least that makes it small enough."""
        low, high = torch.zeros(len(mask)), mask.flatten(1).amax(dim=1).clamp(min=0)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            large = (mask - _each(middle, mask)).clamp(0, 1).flatten(1).mean(dim=1) > self.size
            low, high = middle.where(large, low), high.where(large, middle)
        return (mask - _each(high, mask)).clamp(0, 1)


def _rms(values: Tensor) -> Tensor:
    return values.flatten(1).square().mean(dim=1).sqrt().clamp(min=1e-20)


def _unit_rms(values: Tensor) -> Tensor:
    return values / _each(_rms(values), values)


def _each(numbers: Tensor, like: Tensor) -> Tensor:
    """One number for each trigger, shaped to multiply `like`."""
    return numbers.view(-1, *[1] * (like.ndim - 1))
