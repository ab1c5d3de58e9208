"""The search that DLFuzz, ADAPT and FOL-Fuzz share.

From a parent it takes three steps up an objective. The last mutant that was worth keeping is the
next parent, or else the seed is. Steps follow the gradient's sign and stay within PGD's radius,
so that these generators differ from PGD in their guidance and not in their reach.
"""

from typing import Protocol

import torch
from torch import Tensor

from .target import ACTIVE, FuzzTarget, Seen, by_row

_STEPS, _STEP_SIZE = 3, 0.4


class Guide(Protocol):
    cost: int
    """The passes that looking at a test takes. Its slope takes as many."""

    def begin(self, parents: Tensor, at_seed: Tensor) -> None: ...

    def slope(self) -> Tensor:
        """Of the objective, at the tests that were last looked at."""
        ...

    def keeps(self, mutants: Tensor) -> Tensor: ...


def walk(target: FuzzTarget, guide: Guide) -> None:
    seeds, radius = target.seeds, target.epsilon
    parents, at_seed = seeds, torch.ones(len(seeds), dtype=torch.bool)
    while target.left >= 3 * guide.cost:
        guide.begin(parents.clone().requires_grad_(), at_seed)
        x, parents, at_seed = parents, seeds.clone(), torch.ones_like(at_seed)
        for _ in range(min(_STEPS, target.left // (2 * guide.cost))):
            size = by_row(_STEP_SIZE * radius * (0.5 + torch.rand(len(x))), x)
            x = (x + size * guide.slope().sign()).clamp(seeds - radius, seeds + radius).clamp(0, 1)
            kept = guide.keeps(x.clone().requires_grad_())
            parents[kept] = x[kept]
            at_seed &= ~kept


class ByCoverage:
    """The part of a guide that keeps a mutant if it activates a neuron that is new to its seed."""

    cost = 1
    NEURONS = 10
    """How many each round tries to activate."""

    def __init__(self, target: FuzzTarget) -> None:
        self._target = target
        self.covered = torch.zeros(len(target.seeds), len(target.counts), dtype=torch.bool)

    def look(self, tests: Tensor) -> Seen:
        self.seen = self._target.run(tests)
        self.covered |= self.seen.scaled > ACTIVE
        return self.seen

    def keeps(self, mutants: Tensor) -> Tensor:
        before = self.covered.sum(dim=1)
        self.look(mutants)
        return self.covered.sum(dim=1) > before

    def best(self, scores: Tensor) -> Tensor:
        """[seeds, NEURONS]: those that score highest, with ties broken at random."""
        order = torch.randperm(scores.shape[1])
        return order[scores[:, order].topk(min(self.NEURONS, len(order))).indices]
