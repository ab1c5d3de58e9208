"""The L-infinity and L0 attacks of Carlini and Wagner (2017), untargeted.

The paper runs thousands of steps for each value of its constant c. To do with hundreds in all,
each row starts at a c that suits its own gradient, and begins its next round at the step after it
succeeds. Values are clipped to their range: the paper's tanh takes many steps to leave either end.
"""

import torch
from torch import Tensor

from .base import Method, Network
from .queries import margin_loss

_TINY = 1e-12
_CLEAR_MARGIN = 1e-3
"""A success by a smaller margin might not survive another runtime's arithmetic."""

_SHRINK = 0.9
_LINF_ROUND, _LINF_PATIENCE = 10, 50
_L0_ROUND, _L0_PATIENCE = 3, 30
"""After a round of steps without a success c doubles. After the patience, the row stops trying."""


def carlini_wagner_linf(*, stepsize: float, steps: int = 200) -> Method:
    """Penalise changes above a limit tau, which shrinks on each success.

    `stepsize` is in unit space. A row that never succeeds comes back unchanged.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        search = _AdamSearch(model, x, classes)
        smallest = torch.full((len(x),), torch.inf)
        tau, c = torch.ones(len(x)), torch.ones(len(x))
        for step in range(steps):
            if not search.active.any():
                break
            margin, gradient = search.measure()
            if step == 0:  # At first the penalty outweighs every value's gradient.
                c = 0.25 / gradient.abs().amax(dim=1).clamp(min=_TINY)
            fooled, size = margin > _CLEAR_MARGIN, search.change.abs().amax(dim=1)
            better = fooled & (size < smallest)
            search.keep(better)
            smallest[better], tau[better] = size[better], _SHRINK * size[better]
            c[~fooled & search.ends_round(_LINF_ROUND) & smallest.isfinite()] *= 2
            c[fooled & ~better] /= 2
            search.active &= smallest.isinf() | (search.waited < _LINF_PATIENCE) & (smallest > 0)

            rate = (tau / 4).clamp(max=stepsize)[:, None]
            direction, scale = search.adam(gradient)
            change = search.change + rate * direction * ~fooled[:, None]
            # The penalty's own step stops at tau. Left to Adam, values would swing across it.
            excess = (change.abs() - tau[:, None]).clamp(min=0)
            search.move_to(change - change.sign() * excess.minimum(rate / (c[:, None] * scale)))
        return search.result()

    return method


def carlini_wagner_l0(
    *, stepsize: float = 0.2, steps: int = 300, share: float = 0.3, channel_axis: int | None = None
) -> Method:
    """Run the L2 attack on an allowed set, whose least useful `share` is frozen on each success.

    Whole pixels are frozen if `channel_axis` is given. If a row then fails, it goes back to its
    last success and freezes half as many. A row that never succeeds comes back unchanged.
    """
    if not 0 < share < 1:
        raise ValueError(f"share must be between 0 and 1, got {share}")

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        search = _AdamSearch(model, x, classes)
        pixel_of = _pixel_of(x.shape[1:], channel_axis)
        pixels = int(pixel_of.max()) + 1
        # As of each row's last success, `rank` orders its pixels by usefulness, and `used` counts
        # those that had changed. `cut` is how many of them are now frozen.
        rank = torch.zeros(len(x), pixels, dtype=torch.long)
        used = torch.full((len(x),), pixels + 1)
        cut = torch.zeros_like(used)
        shares, c = torch.full((len(x),), share), torch.ones(len(x))

        def by_pixel(values: Tensor) -> Tensor:
            return torch.zeros(len(x), pixels).index_add_(1, pixel_of, values)

        for step in range(steps):
            if not search.active.any():
                break
            margin, gradient = search.measure()
            if step == 0:  # Twice the c at which a linear model would just be fooled.
                c = 4 * margin.abs().clamp(min=0.1) / gradient.square().sum(dim=1).clamp(min=_TINY)
            fooled = margin > _CLEAR_MARGIN
            search.keep(fooled)
            changed = by_pixel(search.change.abs())[fooled] > 0
            gain = by_pixel(gradient * search.change)[fooled].masked_fill(~changed, -torch.inf)
            rank[fooled] = gain.argsort(dim=1, descending=True).argsort(dim=1)
            used[fooled] = changed.sum(dim=1)

            c[search.ends_round(_L0_ROUND)] *= 2
            c.clamp_(max=1 / _TINY)
            stuck = search.ends_round(_L0_PATIENCE) & (cut > 0)
            search.active &= ~(stuck & (cut == 1)) & (used > 1)
            shares[stuck] = cut[stuck] / used[stuck] / 2
            cut[fooled | stuck] = (shares * used).long().clamp(min=1)[fooled | stuck]

            pull = gradient * ~fooled[:, None] - 2 * search.change / c[:, None]
            change = search.change + stepsize * search.adam(pull)[0] * ~fooled[:, None]
            change[stuck] = search.best[stuck]
            search.move_to(change * (rank < (used - cut)[:, None])[:, pixel_of])
        return search.result()

    return method


def _pixel_of(shape: torch.Size, channel_axis: int | None) -> Tensor:
    """For each value of a flattened row, the number of its pixel."""
    sizes = [1, *shape]
    if channel_axis is not None:
        sizes[channel_axis] = 1
    return torch.arange(torch.Size(sizes).numel()).reshape(sizes).expand(1, *shape).flatten()


class _AdamSearch:
    """The state of a search: each row's flattened change, its best so far, and Adam's moments."""

    def __init__(self, model: Network, x: Tensor, classes: Tensor) -> None:
        self._model, self._x, self._classes = model, x, classes
        self._flat = x.flatten(1)
        self._mean, self._square, self.change, self.best = torch.zeros(4, *self._flat.shape)
        self._steps = 0
        self.active = torch.ones(len(x), dtype=torch.bool)
        self.waited = torch.zeros(len(x), dtype=torch.long)

    def measure(self) -> tuple[Tensor, Tensor]:
        """The margin loss and its gradient. Rows that are no longer active get zeros."""
        rows = self.active.nonzero()[:, 0]
        moved = (self._flat + self.change)[rows].requires_grad_()
        logits = self._model(moved.reshape(-1, *self._x.shape[1:]), rows)
        found = margin_loss(logits, self._classes[rows])
        margin, gradient = torch.zeros(len(self._flat)), torch.zeros_like(self._flat)
        margin[rows] = found.detach()
        gradient[rows] = torch.autograd.grad(found.sum(), moved)[0].nan_to_num(0, 0, 0)
        self.waited += 1
        return margin, gradient

    def keep(self, chosen: Tensor) -> None:
        self.best[chosen], self.waited[chosen] = self.change[chosen], 0

    def ends_round(self, length: int) -> Tensor:
        """Which rows have gone another `length` steps with nothing to keep."""
        return torch.logical_and(self.waited > 0, self.waited % length == 0)

    def adam(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The direction of the next step, and the scale by which each gradient was divided."""
        self._steps += 1
        # The moments decay faster than usual, since the loss changes every few steps.
        self._mean.lerp_(gradient, 0.3 / (1 - 0.7**self._steps))
        self._square.lerp_(gradient.square(), 0.1 / (1 - 0.9**self._steps))
        scale = self._square.sqrt() + _TINY
        return self._mean / scale, scale

    def move_to(self, change: Tensor) -> None:
        self.change = change.clamp(-self._flat, 1 - self._flat)

    def result(self) -> Tensor:
        return self._x + torch.reshape(self.best, self._x.shape)
