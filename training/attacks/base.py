"""What every attack is given and must return."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ...detector.tensors import Array
from ..autodiff.ops.registry import straight_through
from ..data.domain import STEPS, Domain

Model = Callable[[Tensor], Tensor]
"""From unit-space rows to logits."""
Method = Callable[[Model, Tensor, Tensor], Tensor]
"""From a model, rows and their classes to perturbed rows, which may or may not fool it."""

_VALUES_PER_BATCH = 2**18
_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Attack:
    name: str
    family: str
    """Attacks of one family train one head."""
    method: Method
    rows: int
    """The most rows that `fit` attacks for training. Costly attacks get fewer."""


class Victim:
    """A differentiable model, attacked through its data's unit space."""

    def __init__(self, network: Callable[[Tensor], Tensor], domain: Domain) -> None:
        self._network = network
        self._low, self._span = torch.tensor(domain.low), torch.tensor(domain.span)
        self.domain = domain

    def logits(self, unit: Tensor) -> Tensor:
        # An attack that did not see the rounding would stop early: rounding undid 96% of
        # DeepFool's results on a CIFAR-10 ResNet.
        if self.domain.eight_bit:
            unit = straight_through(unit, (unit * STEPS).round() / STEPS)
        return self._network(self._low + unit * self._span)

    def attack(self, method: Method, x: Array, classes: Array) -> Iterator[Array]:
        """Perturbed rows, a batch at a time, as a client could send them.

        Some will have failed. The caller asks the real model which.
        """
        step = max(min(_VALUES_PER_BATCH // x[0].size, _ROWS_PER_BATCH), 1)
        for start in range(0, len(x), step):
            unit = torch.tensor(self.domain.to_unit(x[start : start + step]))
            moved = method(self.logits, unit, torch.tensor(classes[start : start + step]))
            # A NaN gradient leaves the value where it was.
            yield self.domain.from_unit(torch.where(moved.isnan(), unit, moved).detach().numpy())
