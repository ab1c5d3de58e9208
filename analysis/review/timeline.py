"""Count flagged rows over time."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from .entries import Entry

_MOST_BARS = 72
_STEPS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400)


class TimeBar(NamedTuple):
    """The rows of one stretch of time, by their reason."""

    since: datetime
    until: datetime
    reasons: Counter[str]

    @property
    def total(self) -> int:
        return self.reasons.total()


def timeline_of(entries: Sequence[Entry]) -> list[TimeBar]:
    """`entries` are oldest first, and there is at least one. Bars begin at round times."""
    first, last = (int(each.time.timestamp()) for each in (entries[0], entries[-1]))
    days = 1 + (last - first) // (_MOST_BARS * _STEPS[-1])
    step = next((s for s in _STEPS if last - first < _MOST_BARS * s), days * _STEPS[-1])
    start = first // step
    edges = [datetime.fromtimestamp(n * step, UTC) for n in range(start, last // step + 2)]
    bars = [TimeBar(since, until, Counter()) for since, until in pairwise(edges)]
    for each in entries:
        bars[int(each.time.timestamp()) // step - start].reasons[each.log.reason] += 1
    return bars
