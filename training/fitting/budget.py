"""Share the minutes that a command was given among its stages."""

import time
from collections.abc import Callable

# Shares of the whole budget.
TRIALS = 0.02
"""For each of the checks that try a few rows in several ways."""
CLEAN_ROWS = 0.35
FRAMINGS = 0.06
"""For probing the calibration rows again, resized in other ways."""
PREPROCESSING = 0.03
SEARCH = 0.04
"""For choosing the attacks' epsilons."""
TWIN = 0.25
HARMLESS_TRAINING, HARMLESS_HELD_OUT = 0.08, 0.04
_LEAST_FOR_ATTACKS, _SPARE = 0.25, 0.08
_OVERRUN = 1.2


class TimeBudget:
    """The time that a command has, and how many rows each of its stages can afford.

    A stage that can afford all its rows gets exactly those, so a seed repeats such a fit.
    """

    def __init__(self, minutes: float) -> None:
        self.minutes = minutes
        self._start = time.perf_counter()
        self.row_seconds = 0.0
        """What it costs to read one row and run it through the probe."""

    @property
    def spent(self) -> float:
        return time.perf_counter() - self._start

    @property
    def left(self) -> float:
        return (1 - _SPARE) * 60 * self.minutes - self.spent

    def seconds(self, share: float) -> float:
        return share * 60 * self.minutes

    def rows(self, share: float, *, least: int, most: int, runs: int = 1) -> int:
        """How many rows, each probed `runs` times, fit into this share of the budget."""
        affordable = self.seconds(share) / max(runs * self.row_seconds, 1e-9)
        return min(max(int(affordable), least), most)

    def for_attacks(self, rows_to_come: int, part: float = 1) -> float:
        """The seconds that are left, less those for rows that must still be probed.

        `part` is the share of the attacks that is still to run.
        """
        left = self.left - rows_to_come * self.row_seconds
        return max(left, self.seconds(part * _LEAST_FOR_ATTACKS))

    def warnings(self) -> list[str]:
        if self.spent < max(_OVERRUN * 60 * self.minutes, 60):
            return []
        return [
            f"The fit took {self.spent / 60:.1f} minutes, over its budget of {self.minutes:g}: "
            "the least that it can do with this model and rate takes that long here."
        ]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
