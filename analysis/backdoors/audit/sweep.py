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


@dataclass
class Sweep:
    """The classes that were searched."""

    found: dict[int, Searched] = field(default_factory=dict)
    reference: list[int] = field(default_factory=list)
    """Those that were drawn at random. The rest were picked for being easy, so they are no null."""
    seconds: float = 0

    @property
    def class_seconds(self) -> float:
        return self.seconds / len(self.found)


def sweep_classes(
    searcher: Searcher, classes: int, budget: TimeBudget, seed: int, progress: Progress
) -> Sweep:
    """If time is short, a quick screen of all classes picks half of those that are searched.

    Two classes are searched whatever the budget, since one has nothing to be compared with.
    """
    waiting = np.random.default_rng(seed).permutation(classes).tolist()
    sweep, shortlist, screened, room = Sweep(), list[int](), False, classes
    while waiting and room:
        progress("Searching the classes", len(sweep.found), len(sweep.found) + room)
        picked = bool(shortlist) and 2 * len(sweep.reference) > len(sweep.found)
        chosen = (shortlist if picked else waiting)[: min(searcher.classes_at_once, room)]
        start = time.perf_counter()
        sweep.found |= dict(zip(chosen, searcher.search(chosen), strict=True))
        sweep.seconds += time.perf_counter() - start
        sweep.reference += [] if picked else chosen
        waiting, shortlist = ([i for i in rest if i not in chosen] for rest in (waiting, shortlist))
        if not screened and len(sweep.found) > 1 and 2 < _room(sweep, budget) < len(waiting):
            passes = _SCREEN_SHARE * _room(sweep, budget) * searcher.passes
            shortlist, screened = _screen(searcher, waiting, passes, progress), True
        room = min(max(_room(sweep, budget), 2 - len(sweep.found)), len(waiting))
    progress("Searching the classes", 1, 1)
    if not waiting:
        sweep.reference = list(sweep.found)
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
