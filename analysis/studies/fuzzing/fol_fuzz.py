"""FOL-Fuzz (Wang et al., 2021): seek wrong answers whose first-order loss is very high or low."""

from math import sqrt

import torch
from torch import Tensor
from torch.nn import functional

from .harness import Harness
from .walk import walk

_CONVERGED = 1e-18


def fol_fuzz(harness: Harness) -> None:
    walk(harness, _Guide(harness))


class _Guide:
    cost = 2

    def __init__(self, harness: Harness) -> None:
        self._harness, self._highest = harness, torch.zeros(len(harness.seeds), dtype=torch.double)
        self._radius = harness.epsilon * sqrt(harness.seeds[0].numel())

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        self._look(parents)
        self._highest[at_seed] = 0

    def slope(self) -> Tensor:
        own = self._harness.classes[:, None]
        probabilities = self._seen.logits.double().softmax(dim=1)
        lead = probabilities.scatter(1, own, 0).amax(dim=1) - probabilities.gather(1, own)[:, 0]
        return self._harness.slope(lead + self._fol, self._seen, cost=2)

    def keeps(self, mutants: Tensor) -> Tensor:
        self._look(mutants)
        fol = self._fol.detach()
        kept: Tensor = (fol >= self._highest) | (fol < _CONVERGED)
        self._highest = self._highest.maximum(fol)
        self._harness.report(self._seen, kept)
        return kept

    def _look(self, tests: Tensor) -> None:
        harness = self._harness
        self._seen = seen = harness.run(tests, report=False)
        loss = functional.cross_entropy(seen.logits.double(), harness.classes, reduction="sum")
        slope = harness.slope(loss, seen, again=True)
        self._fol = self._radius * slope.flatten(1).double().norm(dim=1)
