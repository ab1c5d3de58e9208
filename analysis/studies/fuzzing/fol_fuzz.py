"""FOL-Fuzz (Wang et al., 2021): seek wrong answers whose first-order loss is very high or low."""

from math import sqrt

import torch
from torch import Tensor
from torch.nn import functional

from .search import walk
from .target import FuzzTarget

_CONVERGED = 1e-18


def fol_fuzz(target: FuzzTarget) -> None:
    walk(target, _Guide(target))


class _Guide:
    cost = 2

    def __init__(self, target: FuzzTarget) -> None:
        self._target, self._highest = target, torch.zeros(len(target.seeds), dtype=torch.double)
        self._radius = target.epsilon * sqrt(target.seeds[0].numel())

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        self._look(parents)
        self._highest[at_seed] = 0

    def slope(self) -> Tensor:
        own = self._target.classes[:, None]
        probabilities = self._seen.logits.double().softmax(dim=1)
        lead = probabilities.scatter(1, own, 0).amax(dim=1) - probabilities.gather(1, own)[:, 0]
        return self._target.slope(lead + self._fol, self._seen, cost=2)

    def keeps(self, mutants: Tensor) -> Tensor:
        self._look(mutants)
        fol = self._fol.detach()
        kept: Tensor = (fol >= self._highest) | (fol < _CONVERGED)
        self._highest = self._highest.maximum(fol)
        self._target.report(self._seen, kept)
        return kept

    def _look(self, tests: Tensor) -> None:
        target = self._target
        self._seen = seen = target.run(tests, report=False)
        loss = functional.cross_entropy(seen.logits.double(), target.classes, reduction="sum")
        slope = target.slope(loss, seen, again=True)
        self._fol = self._radius * slope.flatten(1).double().norm(dim=1)
