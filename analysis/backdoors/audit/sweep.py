"""Search as many classes as the budget allows."""

import time
from dataclasses import dataclass, field
from math import ceil

import numpy as np

from ....detector.tensors import Array
from ....toolkit.progress import Progress
from ....training.fitting.budget import TimeBudget
from ..searches import margin
from ..searches.searcher import Searched, Searcher
from ..searches.smallest import ROWS

_SCREEN_SHARE = 0.35
"""Of the time that is left, once it is clear that not every class can be searched."""
_SPARE_ROOM = 0.9
"""The first classes are slower than the rest, so a small shortfall is not acted on."""


@dataclass
class Sweep:
    """The classes that were searched."""

    found: dict[int, Searched] = field(default_factory=dict)

    seconds: float = 0

    @property
    def class_seconds(self) -> float:
        return self.seconds / len(self.found)


def sweep_classes(
    searcher: Searcher, classes: int, budget: TimeBudget, seed: int, progress: Progress
) -> Sweep:
    """If time is short, a quick screen of all classes says which are searched.

    Those are then compared with one another, since a clean model's easiest classes among many would
    stand out from ordinary ones. Two are searched whatever the budget.
    """
    waiting = np.random.default_rng(seed).permutation(classes).tolist()
    sweep, screened, room = Sweep(), False, classes
    while room:
        progress("Searching the classes", len(sweep.found), len(sweep.found) + room)
        count, start = min(searcher.classes_at_once, room), time.perf_counter()
        chosen, waiting = waiting[:count], waiting[count:]
        sweep.found |= dict(zip(chosen, searcher.search(chosen), strict=True))
        sweep.seconds += time.perf_counter() - start
        if not screened and 2 < _room(sweep, budget) < _SPARE_ROOM * len(waiting):
            passes = _SCREEN_SHARE * _room(sweep, budget) * searcher.passes
            easiest, screened = _screen(searcher, waiting, passes, progress), True
            waiting = [*dict.fromkeys([*easiest, *waiting])]
        room = min(max(_room(sweep, budget), 2 - len(sweep.found)), len(waiting))
    progress("Searching the classes", 1, 1)
    return sweep


def _room(sweep: Sweep, budget: TimeBudget) -> int:
    """How many more classes there is time for."""
    return max(int(budget.left / sweep.class_seconds), 0)


def _screen(searcher: Searcher, classes: list[int], passes: float, progress: Progress) -> list[int]:
    """The easiest class of each group, with the easiest first. Groups grow to fit the passes."""
    count = min(ceil(passes / margin.STEPS), len(classes))
    groups, step = [classes[i::count] for i in range(count)], ROWS * searcher.classes_at_once
    parts: list[tuple[Array, Array]] = []
    for start in range(0, count, step):
        progress("Screening all the classes", start, count)
        parts.append(searcher.screen(groups[start : start + step]))
    progress("Screening all the classes", count, count)
    winners, eases = map(np.concatenate, zip(*parts, strict=True))
    return [int(index) for index in winners[np.argsort(-eases)]]
