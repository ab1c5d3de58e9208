"""ADAPT (Lee et al., 2020): learn, while testing, which neurons are worth activating.

A strategy weighs the neurons' features. Each seed tries one for a round. Those that together
covered most are then crossed, with noise, to give the next round's.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .search import ByCoverage, walk
from .target import ACTIVE, FuzzTarget

_DEPTHS, _RANKS = 4, 10
_FEATURES = _DEPTHS + _RANKS + 2
_NOISE = 0.2


def adapt(target: FuzzTarget) -> None:
    walk(target, _Guide(target))


def fittest(covered: Tensor, count: int) -> Tensor:
    """Greedily, the rows whose union is largest; once that is whole, the largest of the rest."""
    missing, free = covered.any(dim=0), torch.ones(len(covered), dtype=torch.bool)
    share, chosen = covered.sum(dim=1) / (covered.shape[1] + 1), []
    for _ in range(count):
        best = int(torch.where(free, covered[:, missing].sum(dim=1) + share, -1).argmax())
        chosen.append(best)
        free[best] = False
        missing &= ~covered[best]
    return torch.tensor(chosen)


class _Guide(ByCoverage):
    def __init__(self, target: FuzzTarget) -> None:
        super().__init__(target)
        widths = torch.tensor(target.widths)
        depth = (torch.arange(len(widths)) * _DEPTHS // len(widths)).repeat_interleave(widths)
        self._depths = functional.one_hot(depth, _DEPTHS)
        self._in_faults = torch.zeros(len(depth), dtype=torch.bool)
        self._strategies = 2 * torch.rand(len(target.seeds), _FEATURES) - 1
        self._in_round = torch.zeros_like(self.covered)

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        if self._in_round.any():
            self._evolve()
        self.look(parents)
        counts = self._target.counts
        ranks = functional.one_hot(counts.argsort().argsort() * _RANKS // len(counts), _RANKS)
        features = torch.column_stack([self._depths, ranks, counts == 0, self._in_faults])
        self._neurons = self.best(self._strategies @ features.float().T)

    def slope(self) -> Tensor:
        own = self.seen.logits.gather(1, self._target.classes[:, None]).sum()
        objective = self.seen.neurons.gather(1, self._neurons).sum() - own
        return self._target.slope(objective, self.seen)

    def keeps(self, mutants: Tensor) -> Tensor:
        before, kept = self.covered.clone(), super().keeps(mutants)
        self._in_round |= self.covered & ~before
        self._in_faults |= (self.seen.scaled[self._target.is_wrong(self.seen)] > ACTIVE).any(dim=0)
        return kept

    def _evolve(self) -> None:
        count = len(self._strategies)
        best = self._strategies[fittest(self._in_round, max(count // 4, 1))]
        mothers, fathers = best[torch.randint(len(best), (2, count))]
        crossed = torch.where(torch.rand_like(mothers) < 0.5, mothers, fathers)
        self._strategies = (crossed + _NOISE * torch.randn_like(crossed)).clamp(-1, 1)
        self._in_round = torch.zeros_like(self.covered)
