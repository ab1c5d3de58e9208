"""The model as a test generator sees it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ....toolkit.attacks.base import Differentiable
from ..common.model import StudiedModel
from ..common.rows import LabelledSample
from ..coverage.tracker import CoverageTracker

ACTIVE = 0.5
"""The generators count a neuron as active above this scaled value, as RobOT sets them up."""


@dataclass(frozen=True)
class ForwardPass:
    """A batch of tests and the model's outputs on them. Gradients flow back to `unit`."""

    unit: Tensor
    """The tests, in unit space."""
    owners: Tensor
    """The index of each test's seed."""
    neurons: Tensor
    scaled: Tensor
    """The neurons, with each layer scaled to 0..1."""
    logits: Tensor
    wrong: Tensor
    raised_kmnc: Tensor


@dataclass(frozen=True)
class Fault:
    """The test with the highest loss, of those that take one seed to one wrong class."""

    unit: Tensor
    loss: float
    found_after: int
    """The passes that were spent when the first of those tests was run."""


class FuzzTarget:
    """A model and a batch of seeds. It counts a generator's passes, and records its faults.

    A pass over the whole batch, forward or backward, costs 1. All batches share `tracker`, and
    `activations`, which counts how often each neuron was active.
    """

    def __init__(
        self,
        classifier: StudiedModel,
        model: Differentiable,
        seeds: LabelledSample,
        tracker: CoverageTracker,
        activations: Tensor,
        *,
        epsilon: float,
        passes: int,
    ) -> None:
        self._model, self._tracker, self._passes = model, tracker, passes
        self.seeds = torch.tensor(seeds.domain.to_unit(seeds.x))
        self.classes = torch.tensor(seeds.y)
        self.activations, self.epsilon, self.passes_left = activations, epsilon, passes
        self.widths = classifier.widths
        self.pictures = classifier.pictures(seeds.domain)
        self.faults: dict[tuple[int, int], Fault] = {}
        """The keys are a seed's index and a wrong class."""

    def run(
        self, unit: Tensor, owners: Tensor | None = None, *, record: bool = True
    ) -> ForwardPass:
        """Run one test for each seed, or for each of `owners`, and add them to the coverage."""
        self._spend(1)
        both, count = self._model(unit), sum(self.widths)
        logits, neurons = both[:, :-count], both[:, -count:]
        values, coverage = neurons.detach().nan_to_num().numpy(), self._tracker.neurons
        scaled, new = torch.tensor(coverage.scaled(values)), coverage.hits_new_section(values)
        self._tracker.add(values, logits.argmax(dim=1).numpy())
        self.activations += (scaled > ACTIVE).sum(dim=0)
        owners = torch.arange(len(unit)) if owners is None else owners
        wrong = logits.argmax(dim=1) != self.classes[owners]
        forward = ForwardPass(unit, owners, neurons, scaled, logits, wrong, torch.tensor(new))
        if record:
            self.record_faults(forward, wrong)
        return forward

    def logits_for_attack(self, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        """The model for a toolkit attack. This also pays for the gradient that the attack takes."""
        logits = self.run(unit, rows).logits
        self._spend(1)
        return logits

    def gradient(
        self, objective: Tensor, forward: ForwardPass, *, cost: int = 1, create_graph: bool = False
    ) -> Tensor:
        self._spend(cost)
        (gradient,) = torch.autograd.grad(objective.sum(), forward.unit, create_graph=create_graph)
        return gradient.nan_to_num()

    def record_faults(self, forward: ForwardPass, among: Tensor) -> None:
        """Record the failing tests that the mask `among` marks."""
        classes, spent = self.classes[forward.owners], self._passes - self.passes_left
        losses = functional.cross_entropy(forward.logits, classes, reduction="none").tolist()
        owners, answers = forward.owners.tolist(), forward.logits.argmax(dim=1).tolist()
        for row in (forward.wrong & among).nonzero().flatten().tolist():
            known = self.faults.get(key := (owners[row], answers[row]))
            if known is None or losses[row] > known.loss:
                unit = forward.unit[row].detach().clone()
                self.faults[key] = Fault(unit, losses[row], known.found_after if known else spent)

    def as_pictures(self, unit: Tensor) -> Tensor:
        """[rows, channels, height, width]. A row that is not a picture has a height of 1."""
        if self.pictures and (axis := self.pictures.domain.modality.channel_axis):
            return unit.movedim(axis, 1)
        return unit.reshape(len(unit), 1, *(self.pictures.grey_size if self.pictures else (1, -1)))

    def as_rows(self, pictures: Tensor) -> Tensor:
        if self.pictures and (axis := self.pictures.domain.modality.channel_axis):
            return pictures.movedim(1, axis)
        return pictures.reshape(len(pictures), *self.seeds.shape[1:])

    def _spend(self, passes: int) -> None:
        assert passes <= self.passes_left, "a generator spent more passes than it had"
        self.passes_left -= passes


def by_row(values: Tensor, like: Tensor) -> Tensor:
    """One value for each row, shaped to broadcast over `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))
