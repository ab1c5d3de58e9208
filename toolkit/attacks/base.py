"""What every attack is given and must return."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ...detector.batch import Batch
from ...detector.runtime.devices import Target
from ...detector.tensors import Array
from ..autodiff.device import HOST, reporting_a_full_gpu
from ..autodiff.ops.registry import straight_through
from ..data.domain import STEPS, Domain


class Network(Protocol):
    """What an attack queries."""

    def __call__(self, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        """From unit-space rows to logits. If they are only some of the batch, `rows` says which."""
        ...


Method = Callable[[Network, Tensor, Tensor], Tensor]
"""From a model, rows and their classes to perturbed rows, which may or may not fool it."""

_VALUES_PER_BATCH = 2**18
_ROWS_PER_BATCH = 128
_CPU = Target()


@dataclass(frozen=True)
class Attack:
    """A method at one strength, with what it costs."""

    name: str
    family: str
    """The algorithm, whatever its norm or epsilon."""
    method: Method
    rows: int
    """The most rows that it is given. Costly attacks get fewer."""
    passes: int
    """About how many gradients a row costs."""
    priority: float = 1
    """Multiplies its share of the time, where that is short."""


class Differentiable:
    """A model in torch, as attacks see it: a function of rows in unit space.

    `network` takes the model's own rows, and its other inputs if it has any. It runs on `target`.
    """

    def __init__(
        self,
        network: Callable[..., Tensor],
        domain: Domain,
        target: Target = _CPU,
        device: torch.device = HOST,
    ) -> None:
        self.network, self.domain, self._target, self.device = network, domain, target, device
        self._low, self._span = torch.tensor(domain.low), torch.tensor(domain.span)

    def __call__(
        self, unit: Tensor, /, rows: Tensor | None = None, start: Batch | None = None
    ) -> Tensor:
        """It rounds the rows as a client would have to. An attack that did not see that would stop
        early: rounding undid 96% of DeepFool's results on a CIFAR-10 ResNet.

        `start` has the rows before the attack, with their other inputs.
        """
        if self.domain.eight_bit:
            unit = straight_through(unit, (unit * STEPS).round() / STEPS)
        if start is None or not (start.others or self.domain.limits_attacks):
            return self.unrounded(unit)
        start = start if rows is None else start[rows.numpy()]
        x = self._low + unit * self._span
        if self.domain.limits_attacks:
            sent = self.domain.moved(start.x, unit.detach().numpy())
            x = straight_through(x, torch.tensor(sent, dtype=x.dtype))
        return self.network(x, others=start.others)

    def unrounded(self, unit: Tensor, **beside: object) -> Tensor:
        return self.network(self._low + unit * self._span, **beside)

    def gradients(self, batch: Batch) -> Array:
        """The gradient of the runner-up's logit less the winner's, in unit space."""
        found = []
        with torch.enable_grad(), reporting_a_full_gpu(self._target):
            for model, unit, _ in self._batches(batch):
                winner, runner_up = model(unit.requires_grad_()).topk(2).values.sum(dim=0)
                found.append(torch.autograd.grad(runner_up - winner, unit)[0].numpy())
        return np.concatenate(found)

    def attack(
        self, method: Method, x: Array, classes: Array, others: Mapping[str, Array] | None = None
    ) -> Array:
        """Perturbed rows, as a client could send them. Ask the real model which have succeeded."""
        found = []
        for model, unit, rows in self._batches(Batch(x, others or {})):
            with reporting_a_full_gpu(self._target):
                moved = method(model, unit, torch.tensor(classes[rows]))
            # A NaN gradient leaves the value where it was.
            moved = moved.where(~moved.isnan(), unit).detach()
            found.append(self.domain.moved(x[rows], moved.numpy()))
        return np.concatenate(found)

    def _batches(self, batch: Batch) -> Iterator[tuple[Network, Tensor, slice]]:
        step = batch_rows(batch.x)
        for start in range(0, len(batch), step):
            part = batch[rows := slice(start, start + step)]
            yield partial(self, start=part), torch.tensor(self.domain.to_unit(part.x)), rows


def batch_rows(x: Array) -> int:
    """How many rows like these are attacked at once."""
    return max(min(_VALUES_PER_BATCH // int(x[0].size), _ROWS_PER_BATCH), 1)


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Foolbox draws on torch's global generator. The caller's state is put back after."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
