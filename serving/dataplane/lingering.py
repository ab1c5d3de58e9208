"""Decide whether a quick run should wait a moment for other requests.

gRPC hands over one call at a time, so no queue shows how many more are waiting. A sidecar that ran
each request at once would never find out. So now and then it waits, and sees whether any come.
"""

from collections.abc import Callable

PAUSE_SECONDS = 0.001
"""The wait ends once no request has come for this long."""
LONGEST_SECONDS = 0.01

_BUSY_SECONDS = 0.002
"""Waiting is tried only while requests follow each other this closely."""
_WORTH_IT = 4
"""With fewer requests in a run, the wait costs more than running them together saves."""
_FAILURES_ALLOWED = 3
_RUNS_BETWEEN_TRIALS = 128


class Lingering:
    """What recent runs say of the load. `is_more_coming` knows of requests that are being read."""

    def __init__(self, is_more_coming: Callable[[], bool]) -> None:
        self.is_more_coming = is_more_coming
        self._lone_runs, self._last_end = _FAILURES_ALLOWED, 0.0

    def is_worth_it(self, now: float) -> bool:
        if self.is_more_coming():
            return True
        is_due = self._lone_runs < _FAILURES_ALLOWED or self._lone_runs % _RUNS_BETWEEN_TRIALS == 0
        return is_due and now - self._last_end < (
            _BUSY_SECONDS if self._lone_runs else LONGEST_SECONDS
        )

    def count_run(self, requests: int, now: float) -> None:
        self._lone_runs, self._last_end = 0 if requests >= _WORTH_IT else self._lone_runs + 1, now
