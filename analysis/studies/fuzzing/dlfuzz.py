"""DLFuzz (Guo et al., 2018): raise four other classes and ten neurons, and lower the true class."""

import torch
from torch import Tensor

from .search import CoverageSearch, top_neurons
from .target import ACTIVE

_RUNNERS_UP, _WEIGHT = 4, 0.5
"""The weight of what is raised, against the true class, is that of the authors' code."""


class DLFuzz(CoverageSearch):
    """A search that chooses its neurons by one of three fixed strategies."""

    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        """Each seed draws a strategy: the most active neurons, the least, or the nearly active."""
        self.execute(parents)
        counts = self.target.activations.float().expand_as(self.last.scaled)
        scores = torch.stack([counts, -counts, -(self.last.scaled - ACTIVE).abs()])
        drawn = torch.randint(len(scores), (len(parents),))
        self._neurons = top_neurons(scores[drawn, torch.arange(len(parents))])
        others = self.last.logits.detach().scatter(1, self.target.classes[:, None], -torch.inf)
        self._runners_up = others.topk(min(_RUNNERS_UP, others.shape[1] - 1)).indices

    def gradient(self) -> Tensor:
        logits, neurons = self.last.logits, self.last.neurons
        raised = logits.gather(1, self._runners_up).sum() + neurons.gather(1, self._neurons).sum()
        true = logits.gather(1, self.target.classes[:, None]).sum()
        return self.target.gradient(_WEIGHT * raised - true, self.last)
