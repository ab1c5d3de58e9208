"""How many cores this process may use."""

import os
from functools import cache


@cache
def usable_cores() -> int:
    """The machine's cores, or fewer under a container's CPU limit or an affinity mask."""
    import joblib

    return int(joblib.cpu_count())


def limited_threads() -> int | None:
    """The threads that suit a limited process, or None if it may use the whole machine.

    Libraries count the machine's cores, and a container throttles so many threads.
    """
    return usable_cores() if usable_cores() < (os.cpu_count() or 1) else None
