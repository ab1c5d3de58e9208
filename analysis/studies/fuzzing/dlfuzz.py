"""DLFuzz (Guo et al., 2018): raise the four best rivals and ten neurons, and lower the class."""

import torch
from torch import Tensor

from .search import ByCoverage, walk
from .target import ACTIVE, FuzzTarget

_RIVALS, _WEIGHT = 4, 0.5


def dlfuzz(target: FuzzTarget) -> None:
    walk(target, _Guide(target))


class _Guide(ByCoverage):
    def begin(self, parents: Tensor, at_seed: Tensor) -> None:
        """Each seed draws a strategy: the most covered, the least, or those near the threshold."""
        seen, own = self.look(parents), self._target.classes[:, None]
        counts = self._target.counts.float().expand_as(seen.scaled)
        scores = torch.stack([counts, -counts, -(seen.scaled - ACTIVE).abs()])
        drawn = torch.randint(len(scores), (len(parents),))
        self._neurons = self.best(scores[drawn, torch.arange(len(parents))])
        others = seen.logits.detach().scatter(1, own, -torch.inf)
        self._rivals = others.topk(min(_RIVALS, others.shape[1] - 1)).indices

    def slope(self) -> Tensor:
        logits, own = self.seen.logits, self._target.classes[:, None]
        raised = (
            logits.gather(1, self._rivals).sum() + self.seen.neurons.gather(1, self._neurons).sum()
        )
        return self._target.slope(_WEIGHT * raised - logits.gather(1, own).sum(), self.seen)
