"""What a test generator works through. It meters the budget, and keeps the faults."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..common.gradients import Differentiable
from ..common.rows import LabelledSample
from ..coverage.tracker import CoverageTracker

ACTIVE = 0.5
"""The generators take a neuron for covered above this, as RobOT sets them up."""


@dataclass(frozen=True)
class Seen:
    """Some tests, and what the model made of them. Gradients flow back to `unit`."""

    unit: Tensor
    owners: Tensor
    """Each test's seed."""
    neurons: Tensor
    logits: Tensor
    scaled: Tensor
    new_section: Tensor
    """Whether the test raised KMNC."""


@dataclass(frozen=True)
class Fault:
    unit: Tensor
    loss: float
    found_after: int


class FuzzTarget:
    """For one group of seeds. A pass over all of them, forward or backward, costs 1."""

    def __init__(
        self,
        model: Differentiable,
        seeds: LabelledSample,
        tracker: CoverageTracker,
        counts: Tensor,
        *,
        epsilon: float,
        passes: int,
    ) -> None:
        """`tracker`, and `counts` of how often each neuron was active, span all groups."""
        self._model, self._tracker, self._passes = model, tracker, passes
        self.seeds, self.classes = (
            torch.tensor(seeds.domain.to_unit(seeds.x)),
            torch.tensor(seeds.y),
        )
        self.counts, self.epsilon, self.widths = counts, epsilon, model.classifier.widths
        self.pictures = model.classifier.pictures(seeds.domain)
        self.left, self.tests = passes, 0
        self.faults: dict[tuple[int, int], Fault] = {}
        """For each seed and wrong class, the test with the highest loss."""

    def run(self, unit: Tensor, owners: Tensor | None = None, *, report: bool = True) -> Seen:
        self._spend(1)
        neurons, logits = self._model.read(self._model.rounded(unit))
        values, coverage = neurons.detach().nan_to_num().numpy(), self._tracker.neurons
        scaled, new = torch.tensor(coverage.scaled(values)), coverage.hits_new_section(values)
        self._tracker.add(values, logits.argmax(dim=1).numpy())
        self.counts += (scaled > ACTIVE).sum(dim=0)
        self.tests += len(unit)
        owners = torch.arange(len(unit)) if owners is None else owners
        seen = Seen(unit, owners, neurons, logits, scaled, torch.tensor(new))
        if report:
            self.report(seen)
        return seen

    def run_with_slope(self, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        """As the model of an attack, which takes the gradient itself."""
        logits = self.run(unit, rows).logits
        self._spend(1)
        return logits

    def slope(self, objective: Tensor, seen: Seen, *, cost: int = 1, again: bool = False) -> Tensor:
        """With `again`, the slope has a slope of its own, which costs 2."""
        self._spend(cost)
        (slope,) = torch.autograd.grad(objective.sum(), seen.unit, create_graph=again)
        return slope.nan_to_num()

    def report(self, seen: Seen, among: Tensor | None = None) -> None:
        classes, predicted = self.classes[seen.owners], seen.logits.argmax(dim=1)
        losses = functional.cross_entropy(seen.logits, classes, reduction="none").tolist()
        wrong = self.is_wrong(seen) if among is None else self.is_wrong(seen) & among
        owners, answers, spent = seen.owners.tolist(), predicted.tolist(), self._passes - self.left
        for row in wrong.nonzero().flatten().tolist():
            known = self.faults.get(key := (owners[row], answers[row]))
            if known is None or losses[row] > known.loss:
                unit = seen.unit[row].detach().clone()
                self.faults[key] = Fault(unit, losses[row], known.found_after if known else spent)

    def is_wrong(self, seen: Seen) -> Tensor:
        return seen.logits.argmax(dim=1) != self.classes[seen.owners]

    def view(self, unit: Tensor) -> Tensor:
        """[rows, channels, height, width]. What is no picture has one line."""
        if self.pictures and (axis := self.pictures.domain.picture_axis):
            return unit.movedim(axis, 1)
        return unit.reshape(len(unit), 1, *(self.pictures.grey_size if self.pictures else (1, -1)))

    def unview(self, view: Tensor) -> Tensor:
        if self.pictures and (axis := self.pictures.domain.picture_axis):
            return view.movedim(1, axis)
        return view.reshape(len(view), *self.seeds.shape[1:])

    def _spend(self, passes: int) -> None:
        assert passes <= self.left, "a generator overspent its budget"
        self.left -= passes


def by_row(values: Tensor, like: Tensor) -> Tensor:
    """One value for each row, shaped to broadcast over `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
