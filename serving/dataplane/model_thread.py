"""Where a model's runs are made, apart from the event loop."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

_FLOOD_RATE = 200
"""Refusals a second."""
_NICENESS = 5


class ModelThread:
    """Under a flood, runs get a lower priority, so that refusals and health checks stay quick.

    A thread cannot take its priority back, so there are two. Submit one run at a time.
    """

    def __init__(self) -> None:
        self._usual = ThreadPoolExecutor(1, "nccr-model")
        self._yielding = ThreadPoolExecutor(1, "nccr-model-flood", initializer=_give_way)
        self._refusals, self._since = 0, time.monotonic()

    def count_refusal(self) -> None:
        self._refusals += 1

    def submit(self, run: Callable[[], object]) -> None:
        now = time.monotonic()
        is_flooded = self._refusals > _FLOOD_RATE * (now - self._since)
        self._refusals, self._since = 0, now
        (self._yielding if is_flooded else self._usual).submit(run)

    def shutdown(self) -> None:
        self._usual.shutdown()
        self._yielding.shutdown()


def _give_way() -> None:
    if sys.platform == "linux":  # Elsewhere this would slow the whole process.
        with suppress(OSError):
            os.nice(_NICENESS)
