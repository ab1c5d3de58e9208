"""FOL-Fuzz (Wang et al., 2021): seek wrong answers whose first-order loss is very high or low."""

from math import sqrt

import torch
from torch import Tensor
from torch.nn import functional

from ....detector.errors import InputError
from .search import GradientSearch
from .target import FuzzTarget

_CONVERGED = 1e-18
"""A first-order loss (FOL) below this counts as none."""


class NoSecondDerivativesError(InputError):
    """torch cannot differentiate this model twice, so FOL-Fuzz cannot run."""


class FolFuzz(GradientSearch):
    """A search that keeps a mutant if its FOL is its seed's highest so far, or nearly 0."""

    cost = 2  # The objective holds a gradient of the loss.

    def __init__(self, target: FuzzTarget) -> None:
        super().__init__(target)
        self._highest = torch.zeros(len(target.seeds), dtype=torch.double)
        self._l2_radius = target.epsilon * sqrt(target.seeds[0].numel())

    def run(self) -> None:
        try:
            super().run()
        except RuntimeError as error:
            if "not implemented" not in str(error):
                raise
            raise NoSecondDerivativesError(
                f"FOL-Fuzz needs second derivatives, which torch lacks for this model ({error})"
            ) from error

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        self._execute(parents)
        self._highest[at_seed] = 0

    def gradient(self) -> Tensor:
        true = self.target.classes[:, None]
        probabilities = self._last.logits.double().softmax(dim=1)
        lead = probabilities.scatter(1, true, 0).amax(dim=1) - probabilities.gather(1, true)[:, 0]
        return self.target.gradient(lead + self._fol, self._last, cost=2)

    def keeps(self, mutants: Tensor) -> Tensor:
        self._execute(mutants)
        fol = self._fol.detach()
        kept: Tensor = (fol >= self._highest) | (fol < _CONVERGED)
        self._highest = self._highest.maximum(fol)
        self.target.record_faults(self._last, kept)
        return kept

    def _execute(self, tests: Tensor) -> None:
        self._last = last = self.target.run(tests, record=False)
        loss = functional.cross_entropy(last.logits.double(), self.target.classes, reduction="sum")
        gradient = self.target.gradient(loss, last, create_graph=True)
        self._fol = self._l2_radius * gradient.flatten(1).double().norm(dim=1)
