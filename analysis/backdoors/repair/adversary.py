"""The triggers that a repair trains against, searched again as the model changes.

An estimated trigger is seldom the real one, so unlearning it once leaves the backdoor in place.
"""

from collections.abc import Callable
from math import exp, log

import numpy as np

from ..examined import ExaminedModel
from ..searches.smallest import Network, smallest
from ..searches.triggers import Triggers

_FURTHER_STEPS, _RESTART_STEPS, _RESTART_EVERY = 12, 24, 3
_NEWEST = 0.6
"""How often the newest trigger is trained on. The older ones keep the model from sliding back."""
_KEPT = 12
_MOST_STRENGTH = 3
"""The real trigger is stronger than the faintest that works, so each is used up to this strong."""


class Adversary:
    """Triggers of one shape for one target. None is larger than `largest`."""

    def __init__(
        self, model: ExaminedModel, make: Callable[[], Triggers], target: int, largest: float
    ) -> None:
        self._model, self._make, self.target, self._largest = model, make, target, largest
        self._found: list[Triggers] = []
        self._current, self._searches = make(), 0

    def search(self, network: Network, rng: np.random.Generator) -> None:
        """Go on from the last trigger, or now and then start anew."""
        if self._searches % _RESTART_EVERY:
            self._current.steps = _FURTHER_STEPS
        else:
            self._current = self._make()
            self._current.largest = self._largest
            self._current.size.clamp_(max=self._largest)
            if self._searches:
                self._current.steps = _RESTART_STEPS
        smallest(self._model, network, self._current, [self.target], int(rng.integers(2**31)))
        self._found.append(self._current.only(0))
        self._searches += 1
        if len(self._found) > _KEPT:  # The first is the best guess at the real trigger.
            del self._found[1]

    def draw(self, rng: np.random.Generator) -> Triggers:
        place = -1 if rng.uniform() < _NEWEST else int(rng.integers(len(self._found)))
        trigger = self._found[place].only(0)
        trigger.strengthen(exp(rng.uniform(0, log(_MOST_STRENGTH))))
        return trigger
