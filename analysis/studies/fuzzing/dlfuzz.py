"""DLFuzz (Guo et al., 2018): raise the four best rivals and ten neurons, and lower the class."""

import torch
from torch import Tensor

from .harness import ACTIVE, Harness
from .walk import ByCoverage, walk

_RIVALS, _WEIGHT = 4, 0.5


def dlfuzz(harness: Harness) -> None:
    walk(harness, _Guide(harness))


class _Guide(ByCoverage):
    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        """Each seed draws a strategy: the most covered, the least, or those near the threshold."""
        seen, own = self.look(parents), self._harness.classes[:, None]
        counts = self._harness.counts.float().expand_as(seen.scaled)
        scores = torch.stack([counts, -counts, -(seen.scaled - ACTIVE).abs()])
        drawn = torch.randint(len(scores), (len(parents),))
        self._neurons = self.best(scores[drawn, torch.arange(len(parents))])
        others = seen.logits.detach().scatter(1, own, -torch.inf)
        self._rivals = others.topk(min(_RIVALS, others.shape[1] - 1)).indices

    def slope(self) -> Tensor:
        logits, own = self.seen.logits, self._harness.classes[:, None]
        raised = (
            logits.gather(1, self._rivals).sum() + self.seen.neurons.gather(1, self._neurons).sum()
        )
        return self._harness.slope(_WEIGHT * raised - logits.gather(1, own).sum(), self.seen)
