"""The loop that the smooth and the physical attacks share: signed gradient steps on parameters."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .base import Network

Transform = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Planes:
    """Views a batch as [rows, channels, height, width]. A clip is a picture of one line."""

    channel_axis: int | None

    def of(self, x: Tensor) -> Tensor:
        if self.channel_axis is not None:
            return x.movedim(self.channel_axis, 1)
        time = _time_axis(x)
        return x.movedim(time, -1).reshape(len(x), -1, 1, x.shape[time])

    def like(self, planes: Tensor, x: Tensor) -> Tensor:
        """Undo `of`."""
        if self.channel_axis is not None:
            return planes.movedim(1, self.channel_axis)
        time = _time_axis(x)
        return planes.reshape(x.movedim(time, -1).shape).movedim(-1, time)


def soft_margin(logits: Tensor, classes: Tensor) -> Tensor:
    """[rows]: the other classes' log-sum-exp less the logit of `classes`. It never saturates."""
    own = classes[:, None]
    return logits.scatter(1, own, -torch.inf).logsumexp(dim=1) - logits.gather(1, own)[:, 0]


def ascend(
    gain: Callable[[Tensor], Tensor],
    start: Tensor,
    *,
    bound: float,
    steps: int,
    shape_gradient: Transform = lambda gradient: gradient,
    momentum: float = 0,
) -> Tensor:
    """Raise `gain`, a number for each row, by moving parameters within `bound` of 0."""
    moved, direction = start, torch.zeros_like(start)
    size = bound * min(2.5 / steps, 1)
    for _ in range(steps):
        moved = moved.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(gain(moved).sum(), moved)
        gradient = shape_gradient(gradient.nan_to_num(0, 0, 0))
        scale = gradient.abs().mean(dim=tuple(range(1, gradient.ndim)), keepdim=True)
        direction = momentum * direction + gradient / scale.clamp(min=1e-30)
        moved = (moved + size * direction.sign()).clamp(-bound, bound)
    return moved.detach()


def fool(
    model: Network,
    classes: Tensor,
    render: Transform,
    start: Tensor,
    *,
    bound: float,
    steps: int,
    shape_gradient: Transform = lambda gradient: gradient,
    momentum: float = 0,
) -> Tensor:
    """The rows that `render` makes from the parameters that lead furthest away from `classes`."""
    found = ascend(
        lambda parameters: soft_margin(model(render(parameters).clamp(0, 1)), classes),
        start,
        bound=bound,
        steps=steps,
        shape_gradient=shape_gradient,
        momentum=momentum,
    )
    return render(found).clamp(0, 1)


def _time_axis(x: Tensor) -> int:
    return max(range(1, x.ndim), key=lambda axis: x.shape[axis])
