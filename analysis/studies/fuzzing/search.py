"""The gradient search that DLFuzz, ADAPT and FOL-Fuzz share.

From a parent it takes three steps up an objective. The last mutant that was worth keeping is the
next parent, or else the seed is. Steps follow the gradient's sign and stay within epsilon, as
PGD's do, so that these generators differ from PGD in their guidance and not in their reach.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from .target import ACTIVE, FuzzTarget, by_row

_STEPS = 3
_STEP_SIZE = 0.4
"""The mean step, as a share of epsilon."""
_NEURONS = 10
"""How many neurons DLFuzz and ADAPT try to activate at once."""


class GradientSearch(ABC):
    """The search for one batch of seeds. A subclass gives the objective, and chooses mutants."""

    cost = 1
    """The passes that it takes to run a test. The objective's gradient takes as many."""

    def __init__(self, target: FuzzTarget) -> None:
        self.target = target

    @abstractmethod
    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        """Run the parents of a round. `at_seed` marks those that are the seeds themselves."""

    @abstractmethod
    def gradient(self) -> Tensor:
        """The objective's gradient at the tests that were run last."""

    @abstractmethod
    def keeps(self, mutants: Tensor) -> Tensor:
        """Run the mutants, and mark those that may become parents."""

    def run(self) -> None:
        seeds, epsilon = self.target.seeds, self.target.epsilon
        parents, at_seed = seeds, torch.ones(len(seeds), dtype=torch.bool)
        while self.target.passes_left >= 3 * self.cost:
            self.begin(parents.clone().requires_grad_(), at_seed)
            x, parents, at_seed = parents, seeds.clone(), torch.ones_like(at_seed)
            for _ in range(min(_STEPS, self.target.passes_left // (2 * self.cost))):
                size = by_row(_STEP_SIZE * epsilon * (0.5 + torch.rand(len(x))), x)
                x = x + size * self.gradient().sign()
                x = x.clamp(seeds - epsilon, seeds + epsilon).clamp(0, 1)
                kept = self.keeps(x.clone().requires_grad_())
                parents[kept] = x[kept]
                at_seed &= ~kept


class CoverageSearch(GradientSearch):
    """A search that keeps a mutant if it activates a neuron that is new for its seed."""

    def __init__(self, target: FuzzTarget) -> None:
        super().__init__(target)
        self.covered = torch.zeros(len(target.seeds), len(target.activations), dtype=torch.bool)

    def execute(self, tests: Tensor) -> None:
        self.last = self.target.run(tests)
        self.covered |= self.last.scaled > ACTIVE

    def keeps(self, mutants: Tensor) -> Tensor:
        before = self.covered.sum(dim=1)
        self.execute(mutants)
        return self.covered.sum(dim=1) > before


def top_neurons(scores: Tensor) -> Tensor:
    """For each row of `scores`, the neurons that score highest, with ties broken at random."""
    order = torch.randperm(scores.shape[1])
    return order[scores[:, order].topk(min(_NEURONS, len(order))).indices]
