"""What every attack is given and must return."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from ...detector.tensors import Array
from ..autodiff.ops.registry import straight_through
from ..data.domain import STEPS, Domain


class Model(Protocol):
    def __call__(self, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        """From unit-space rows to logits. If they are only some of the batch, `rows` says which."""
        ...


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
    passes: int
    """About how many gradients a row costs."""


class Victim:
    """A differentiable model, attacked through its data's unit space."""

    def __init__(self, network: Callable[..., Tensor], domain: Domain) -> None:
        """`network` takes rows, and the model's other inputs if it has any."""
        self._network = network
        self._low, self._span = torch.tensor(domain.low), torch.tensor(domain.span)
        self.domain = domain

    def logits(
        self, unit: Tensor, rows: Tensor | None = None, *, others: Mapping[str, Array]
    ) -> Tensor:
        # An attack that did not see the rounding would stop early: rounding undid 96% of
        # DeepFool's results on a CIFAR-10 ResNet.
        if self.domain.eight_bit:
            unit = straight_through(unit, (unit * STEPS).round() / STEPS)
        x = self._low + unit * self._span
        if not others:
            return self._network(x)
        chosen = slice(None) if rows is None else rows.numpy()
        return self._network(x, {name: value[chosen] for name, value in others.items()})

    def attack(
        self, method: Method, x: Array, classes: Array, others: Mapping[str, Array] | None = None
    ) -> Iterator[Array]:
        """Perturbed rows, a batch at a time, as a client could send them.

        Some will have failed. The caller asks the real model which.
        """
        step = batch_rows(x)
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            beside = {name: value[rows] for name, value in (others or {}).items()}
            unit = torch.tensor(self.domain.to_unit(x[rows]))
            moved = method(partial(self.logits, others=beside), unit, torch.tensor(classes[rows]))
            # A NaN gradient leaves the value where it was.
            yield self.domain.from_unit(torch.where(moved.isnan(), unit, moved).detach().numpy())


def batch_rows(x: Array) -> int:
    """How many rows like these are attacked at once."""
    return max(min(_VALUES_PER_BATCH // int(x[0].size), _ROWS_PER_BATCH), 1)
