"""What every attack is given and must return."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ...detector.runtime.devices import Target
from ...detector.tensors import Array
from ..autodiff.device import reporting_a_full_gpu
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
_CPU = Target()


@dataclass(frozen=True)
class Attack:
    name: str
    family: str
    """The algorithm, whatever its norm or budget."""
    method: Method
    rows: int
    """The most rows that it is given. Costly attacks get fewer."""
    passes: int
    """About how many gradients a row costs."""
    priority: float = 1
    """Multiplies its share of the time, where that is short."""


class Victim:
    """A differentiable model, attacked through its data's unit space."""

    def __init__(
        self, network: Callable[..., Tensor], domain: Domain, target: Target = _CPU
    ) -> None:
        """`network` takes rows, and the model's other inputs if it has any. It runs on `target`."""
        self._network, self._target = network, target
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

    def gradients(self, x: Array, others: Mapping[str, Array]) -> Array:
        """The gradient of the runner-up's logit less the winner's, in unit space."""

        def method(model: Model, unit: Tensor) -> Array:
            winner, runner_up = model(unit.requires_grad_()).topk(2).values.sum(dim=0)
            return torch.autograd.grad(runner_up - winner, unit)[0].numpy()

        with torch.enable_grad(), reporting_a_full_gpu(self._target):
            return np.concatenate([method(m, unit) for m, unit, _ in self._batches(x, others)])

    def attack(
        self, method: Method, x: Array, classes: Array, others: Mapping[str, Array] | None = None
    ) -> Iterator[Array]:
        """Perturbed rows, a batch at a time, as a client could send them.

        Some will have failed. The caller asks the real model which.
        """
        for model, unit, rows in self._batches(x, others or {}):
            with reporting_a_full_gpu(self._target):
                moved = method(model, unit, torch.tensor(classes[rows]))
            # A NaN gradient leaves the value where it was.
            yield self.domain.from_unit(torch.where(moved.isnan(), unit, moved).detach().numpy())

    def _batches(
        self, x: Array, others: Mapping[str, Array]
    ) -> Iterator[tuple[Model, Tensor, slice]]:
        step = batch_rows(x)
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            beside = {name: value[rows] for name, value in others.items()}
            unit = torch.tensor(self.domain.to_unit(x[rows]))
            yield partial(self.logits, others=beside), unit, rows


def batch_rows(x: Array) -> int:
    """How many rows like these are attacked at once."""
    return max(min(_VALUES_PER_BATCH // int(x[0].size), _ROWS_PER_BATCH), 1)


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Foolbox draws on torch's global generator. The caller's state is put back after."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
