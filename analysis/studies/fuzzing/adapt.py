"""ADAPT (Lee et al., 2020): learn, while testing, which neurons are worth activating.

A strategy is a vector of weights for the neurons' features. Each seed tries one for a round. Those
that together covered most are then crossed, with noise, to give the next round's.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .search import CoverageSearch, top_neurons
from .target import ACTIVE, FuzzTarget

# A neuron's features are its quarter of the network's depth, its tenth by how often it was
# active, whether it never was, and whether it was active on a failing test.
_DEPTHS, _RANKS = 4, 10
_FEATURES = _DEPTHS + _RANKS + 2
_NOISE = 0.2


class Adapt(CoverageSearch):
    """A search that chooses its neurons by strategies that evolve."""

    def __init__(self, target: FuzzTarget) -> None:
        super().__init__(target)
        widths = torch.tensor(target.widths)
        depth = (torch.arange(len(widths)) * _DEPTHS // len(widths)).repeat_interleave(widths)
        self._depths = functional.one_hot(depth, _DEPTHS)
        self._in_faults = torch.zeros(len(depth), dtype=torch.bool)
        self._strategies = 2 * torch.rand(len(target.seeds), _FEATURES) - 1
        self._gained = torch.zeros_like(self.covered)

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        if self._gained.any():
            self._evolve()
        self.execute(parents)
        counts = self.target.activations
        ranks = functional.one_hot(counts.argsort().argsort() * _RANKS // len(counts), _RANKS)
        features = torch.column_stack([self._depths, ranks, counts == 0, self._in_faults])
        self._neurons = top_neurons(self._strategies @ features.float().T)

    def gradient(self) -> Tensor:
        true = self.last.logits.gather(1, self.target.classes[:, None]).sum()
        objective = self.last.neurons.gather(1, self._neurons).sum() - true
        return self.target.gradient(objective, self.last)

    def keeps(self, mutants: Tensor) -> Tensor:
        before, kept = self.covered.clone(), super().keeps(mutants)
        self._gained |= self.covered & ~before
        self._in_faults |= (self.last.scaled[self.last.wrong] > ACTIVE).any(dim=0)
        return kept

    def _evolve(self) -> None:
        count = len(self._strategies)
        best = self._strategies[fittest(self._gained, max(count // 4, 1))]
        mothers, fathers = best[torch.randint(len(best), (2, count))]
        crossed = torch.where(torch.rand_like(mothers) < 0.5, mothers, fathers)
        self._strategies = (crossed + _NOISE * torch.randn_like(crossed)).clamp(-1, 1)
        self._gained = torch.zeros_like(self.covered)


def fittest(covered: Tensor, count: int) -> Tensor:
    """Choose `count` rows greedily, by the neurons that each adds, and then by those it covers."""
    missing, free = covered.any(dim=0), torch.ones(len(covered), dtype=torch.bool)
    tie_break, chosen = covered.sum(dim=1) / (covered.shape[1] + 1), []
    for _ in range(count):
        best = int(torch.where(free, covered[:, missing].sum(dim=1) + tie_break, -1).argmax())
        chosen.append(best)
        free[best] = False
        missing &= ~covered[best]
    return torch.tensor(chosen)
